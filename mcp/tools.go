package mcp

import (
	"cmp"
	"context"

	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func tools(r *runner.Runner) []server.ServerTool {
	// boundWait keeps a call inside its client's deadline, unless it sets its own.
	boundWait := func(ctx context.Context, ms *int) *int { return cmp.Or(ms, r.DefaultWait(clientName(ctx))) }
	run := func(readOnly bool) func(context.Context, task.Request) (task.Reply, error) {
		return func(ctx context.Context, req task.Request) (task.Reply, error) {
			req.ReadOnly, req.WaitMS = readOnly, boundWait(ctx, req.WaitMS)
			return r.Run(ctx, req, follower(ctx))
		}
	}
	return []server.ServerTool{
		define(tool{
			name: "general_task", title: "Delegate a task", effect: destroys, openWorld: true,
			description: "Hand a coding task to a sub-agent that may edit files. Use worktree: true to keep it out of the user's checkout, and background: true to run several at once. Returns the answer and an exact files_touched, or a handle for wait_tasks. Next: diff_task, then merge_task.",
		}, run(false)),
		define(tool{
			name: "explore_task", title: "Delegate a question", effect: reads, openWorld: true, terse: true,
			description: "Ask a read-only sub-agent to study code and report back. The arguments are general_task's. Returns the answer, or a handle for wait_tasks; follow up with continue_task.",
		}, run(true)),
		define(tool{
			name: "batch_tasks", title: "Delegate a plan", effect: destroys, openWorld: true, terse: true,
			description: "Run a plan of tasks in parallel worktrees from one base. general_task's options are defaults for all. Returns batch_id and a short result for each. Next: wait_tasks, then merge_task, with batch_id.",
		}, func(ctx context.Context, req task.BatchRequest) (*task.Waited, error) {
			req.WaitMS = boundWait(ctx, req.WaitMS)
			return r.Batch(ctx, req, follower(ctx))
		}),
		define(tool{
			name: "watch_task", title: "Watch or cancel a task", effect: writes,
			description: "Read one task's live transcript and, once it has ended, its whole result. Can also wait for it or cancel it. To follow it cheaply, pass cursor and wait_ms.",
		}, func(ctx context.Context, req task.WatchRequest) (*task.Watch, error) {
			if req.Wait || req.Cancel {
				req.WaitMS = boundWait(ctx, req.WaitMS)
			}
			return r.Watch(ctx, req, follower(ctx))
		}),
		define(tool{
			name: "wait_tasks", title: "Wait for tasks", effect: writes,
			description: "Block until background tasks end or one needs attention, and get a short result for each. If finished is false, call it again. Next: diff_task.",
		}, func(ctx context.Context, req task.WaitRequest) (*task.Waited, error) {
			req.WaitMS = boundWait(ctx, req.WaitMS)
			return r.Wait(ctx, req, follower(ctx))
		}),
		define(tool{
			name: "list_tasks", title: "List tasks", effect: reads,
			description: "List this repository's tasks from every client, newest first. Use it to find running tasks or unmerged work after a restart.",
		}, r.List),
		define(tool{
			name: "diff_task", title: "Show a task's changes", effect: reads,
			description: "Show what a task changed, even while it runs: a list of files, then a patch, in pages, and what it would conflict with. Read it before merge_task, and pass its revision on.",
		}, r.Diff),
		define(tool{
			name: "merge_task", title: "Land a task's work", effect: destroys,
			description: "Land a worktree task's work by three-way merge, and free its worktree. On a conflict, a failed check, a scope violation or an overlap with the user's edits it changes nothing, and refused says why. If in_progress is true, repeat the call.",
		}, func(ctx context.Context, req task.MergeRequest) (*task.Merge, error) {
			req.WaitMS = boundWait(ctx, req.WaitMS)
			return r.Merge(ctx, req)
		}),
		define(tool{
			name: "discard_task", title: "Discard a task's work", effect: writes,
			description: "Free a worktree task's folder without merging. The work is saved first, and restore brings it back.",
		}, r.Discard),
		define(tool{
			name: "list_models", title: "List models", effect: reads, openWorld: true,
			description: "List the ids that a task's model argument takes.",
		}, r.Models),
		define(tool{
			name: "list_agents", title: "List agents", effect: reads, openWorld: true,
			description: "List the custom agents that a task's agent argument takes.",
		}, r.Agents),
	}
}

func clientName(ctx context.Context) string {
	if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok {
		return session.GetClientInfo().Name
	}
	return ""
}
