// Package mcp offers a runner's calls as Model Context Protocol tools, and words, clips and pages
// their results for a model. Of Coppice it imports only runner, with its task, param and text.
package mcp

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/mcp/internal/stdio"
	"github.com/coppice/coppice/runner"
)

// instructions also explain the arguments that the schemas have too little room for. Clients cut them at 2 KB.
const instructions = `Coppice hands coding tasks to sub-agents, and says exactly what each one changed.

1. Delegate: general_task with worktree: true and background: true, once for each piece, or batch_tasks for a whole plan. The agent sees only prompt, so give a whole brief. Set cwd, edit_scope (files, folders or globs; !glob excludes), verify (a command that must pass) and allow_commands (such as "go build"; reading needs none).
2. Wait: wait_tasks, again until finished.
3. Steer: watch_task shows the transcript, and message_task corrects the agent. With ask: true, a wait returns requests for answer_task.
4. Review: diff_task. The agent's answer is a claim; the diff, files_touched and scope_violations come from git, and denied_actions is what it could not do. For changes, call revise_task with comments and send: true, then diff_task with since, the revision that you read.
5. Land: merge_task with that revision, publish_task if the user wants a pull request, or discard_task. A refusal changes nothing and says why. After a conflict, call general_task with continue_task and sync: true.

Without worktree the agent edits the user's own files, and there is nothing to merge. For questions use explore_task. backend is agy, claude, codex, gemini, opencode or a configured name. auto_approve allows every action, outside cwd too.

Tasks outlive wait_ms and this server. If one is running or queued, or you lose track, use wait_tasks or list_tasks; do not start it again.`

// Options are for either transport.
type Options struct {
	Version string
	// Toolsets has some of ToolsetNames; with none, all tools are offered.
	Toolsets []string
	// shared says that the server has many clients.
	shared bool
}

var toolsets = map[string][]string{
	"tasks":   {"general_task", "explore_task", "watch_task", "wait_tasks", "list_tasks"},
	"steer":   {"message_task", "fork_task", "answer_task", "wait_tasks", "watch_task"},
	"review":  {"diff_task", "revise_task", "merge_task", "discard_task", "wait_tasks", "watch_task"},
	"publish": {"publish_task", "revise_task", "wait_tasks", "watch_task"},
	"batch":   {"batch_tasks", "wait_tasks", "watch_task", "diff_task", "merge_task"},
	"recipes": {"plan_task", "review_changes", "digest_files", "brainstorm", "wait_tasks", "watch_task"},
	"info":    {"list_models", "list_agents", "health"},
}

// ToolsetNames lists the sets of tools that a server can be limited to.
func ToolsetNames() []string { return slices.Sorted(maps.Keys(toolsets)) }

func newServer(r *runner.Runner, o Options) (*server.MCPServer, error) {
	var offered []string
	for _, set := range o.Toolsets {
		names, known := toolsets[strings.TrimSpace(set)]
		if !known {
			return nil, fmt.Errorf("there is no toolset %q: use %s", set, strings.Join(ToolsetNames(), ", "))
		}
		offered = append(offered, names...)
	}
	advice := instructions
	if offered != nil {
		offered = slices.Compact(slices.Sorted(slices.Values(offered)))
		advice += "\n\nThis server offers only " + strings.Join(offered, ", ") + "; leave other steps to the user."
	}
	options := []server.ServerOption{
		server.WithInstructions(advice), server.WithToolCapabilities(false),
		server.WithPromptCapabilities(false), server.WithResourceCapabilities(false, false),
		server.WithPromptCompletionProvider(completer{r}), server.WithResourceCompletionProvider(completer{r}),
		server.WithCompletions(), server.WithRecovery(), server.WithResourceRecovery(),
	}
	if r.OffersEvents() {
		options = append(options, server.WithExtensions(map[string]any{eventsExtension: struct{}{}}))
	}
	s := server.NewMCPServer("coppice", o.Version, append(options, trackClients(o)...)...)
	var served []server.ServerTool
	for _, t := range tools(r, o) {
		if offered == nil || slices.Contains(offered, t.Name) {
			served = append(served, t.serverTool())
		}
	}
	s.AddTools(served...)
	if offered == nil { // the prompts need tools of every set
		addPrompts(s)
	}
	addResources(s, r)
	return s, nil
}

// sweep deletes old tasks in the background, until stop is called.
func sweep(ctx context.Context, r *runner.Runner) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var sweeping sync.WaitGroup
	sweeping.Go(func() {
		if err := r.Sweep(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot sweep old tasks", "error", err)
		}
	})
	return func() {
		cancel()
		sweeping.Wait()
	}
}

// ServeStdio speaks MCP on in and out until in ends or ctx does. Calls that are
// waiting then return their task's handle, and the tasks go on.
func ServeStdio(ctx context.Context, r *runner.Runner, o Options, in io.Reader, out io.Writer) error {
	s, err := newServer(r, o)
	if err != nil {
		return err
	}
	defer sweep(ctx, r)()
	return stdio.Serve(ctx, s, withEvents(r, s.HandleMessage), in, out, r.StopWaiting)
}
