// Package mcp offers a runner's calls as Model Context Protocol tools.
package mcp

import (
	"context"
	"io"
	"log/slog"

	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/mcp/internal/stdio"
	"github.com/coppice/coppice/runner"
)

const instructions = `Coppice hands coding tasks to sub-agents, and says exactly what each one changed.

To have work done, in parallel if you like:
1. Call general_task for each piece with worktree: true and background: true. Give a whole brief in prompt, the repository in cwd, an edit_scope, a verify command such as the tests, and allow_commands for any other shell command it needs.
2. Call wait_tasks with the task ids. If some are still going, call it again.
3. Read diff_task. The agent's answer is a claim; files_touched, scope_violations and the diff come from git.
4. Call merge_task to land the work, or discard_task to drop it. A refusal changes nothing and says why. For changes, call general_task with continue_task; after a conflict, add sync: true.

For many pieces, batch_tasks takes the whole plan in one call, with depends_on; wait_tasks and merge_task take its batch_id.

Without worktree, the agent edits the user's own files, and there is nothing to merge. Use explore_task for questions: it is read-only. watch_task shows a live transcript, and cancels.

Tasks outlive this server. If a call returns status running or queued, or you lose track, use wait_tasks or list_tasks; do not start the task again.`

func newServer(r *runner.Runner, version string) *server.MCPServer {
	options := []server.ServerOption{server.WithInstructions(instructions), server.WithToolCapabilities(false), server.WithRecovery()}
	if r.OffersEvents() {
		options = append(options, server.WithExtensions(map[string]any{eventsExtension: struct{}{}}))
	}
	s := server.NewMCPServer("coppice", version, options...)
	s.AddTools(tools(r)...)
	return s
}

// ServeStdio speaks MCP on in and out until in ends or ctx does. Calls that are
// waiting then return their task's handle, and the tasks go on.
func ServeStdio(ctx context.Context, r *runner.Runner, version string, in io.Reader, out io.Writer) error {
	s := newServer(r, version)
	sweeping, stopSweep := context.WithCancel(ctx)
	swept := make(chan struct{})
	go func() {
		defer close(swept)
		if err := r.Sweep(sweeping); err != nil && sweeping.Err() == nil {
			slog.Warn("cannot sweep old tasks", "error", err)
		}
	}()
	defer func() {
		stopSweep()
		<-swept
	}()
	return stdio.Serve(ctx, s, withEvents(r, s.HandleMessage), in, out, r.StopWaiting)
}
