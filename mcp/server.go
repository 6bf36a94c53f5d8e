// Package mcp offers a runner's calls as Model Context Protocol tools, and words, clips and pages
// their results for a model. Of Coppice it imports only runner, with its task and param.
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

const instructions = `Coppice hands coding tasks to sub-agents, and says exactly what each one changed.

To have work done, in parallel if you like:
1. Call general_task for each piece with worktree: true and background: true. Give a whole brief in prompt, the repository in cwd, an edit_scope, a verify command such as the tests, and allow_commands for other commands it needs, such as a build; it may list, search and move files unasked.
2. Call wait_tasks with the task ids. If some are still going, call it again.
3. Read diff_task. The agent's answer is a claim; files_touched, scope_violations and the diff come from git, and denied_actions says what it could not do.
4. For changes, call revise_task with comments on lines and send: true, or with drop; then diff_task with since, the revision that you read.
5. Call merge_task to land the work, or discard_task to give it up. A refusal changes nothing and says why. After a conflict, call general_task with continue_task and sync: true.

For many pieces, batch_tasks takes the whole plan in one call, with depends_on; wait_tasks and merge_task take its batch_id.

Without worktree, the agent edits the user's own files, and there is nothing to merge. Use explore_task for questions: it is read-only. watch_task shows a live transcript, and cancels.

To correct a running agent, use message_task. With ask: true it waits where it would be denied: a wait then returns requests, for answer_task.

Tasks outlive this server. If a call returns status running or queued, or you lose track, use wait_tasks or list_tasks; do not start the task again.`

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
	s.AddTools(slices.DeleteFunc(tools(r, o),
		func(t server.ServerTool) bool { return offered != nil && !slices.Contains(offered, t.Tool.Name) })...)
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
