package mcp

import (
	"cmp"
	"context"

	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func tools(r *runner.Runner, o Options) []server.ServerTool {
	run := func(readOnly bool) func(context.Context, task.Request) (any, error) {
		return blocking(r, func(ctx context.Context, req task.Request, follow func(string)) (task.Reply, error) {
			req.ReadOnly = readOnly
			return r.Run(ctx, req, follow)
		})
	}
	return []server.ServerTool{
		define(tool{
			name: "general_task", effect: destroys, openWorld: true,
			description: "Hand a coding task to a sub-agent that may edit files. worktree keeps it out of the user's checkout; background runs several at once. Returns the answer and files_touched, or a handle for wait_tasks. Next: diff_task, merge_task.",
		}, run(false)),
		define(tool{
			name: "explore_task", effect: reads, openWorld: true, like: new(task.Request),
			description: "Ask a read-only sub-agent to study code and report. Arguments as in general_task.",
		}, run(true)),
		define(tool{
			name: "batch_tasks", effect: destroys, openWorld: true, like: new(task.Request),
			description: "Run a plan of tasks in parallel worktrees from one base. general_task's options are defaults for all. Next: wait_tasks, then merge_task, with its batch_id.",
		}, blocking(r, r.Batch)),
		define(tool{
			name: "watch_task", effect: writes,
			description: "Read a task's live transcript and whole result; wait or cancel.",
		}, func(ctx context.Context, req watchRequest) (any, error) {
			if req.History || req.BatchID != "" {
				return historyPage(ctx, r, req)
			}
			if o.shared && req.Cancel && req.TaskID+req.StreamFile == "" {
				return nil, task.Invalid("task_id", "this server has many clients, so name the task to cancel")
			}
			if req.Wait || req.Cancel {
				req.WaitMS = cmp.Or(req.WaitMS, r.DefaultWait(clientName(ctx)))
			}
			return watchTask(ctx, r, req.WatchRequest)
		}),
		define(tool{
			name: "wait_tasks", effect: writes, like: new(task.Request),
			description: "Wait until tasks end or one needs attention. If not finished, call again. Next: diff_task.",
		}, waitForTasks(r)),
		define(tool{
			name: "message_task", effect: destroys, openWorld: true,
			description: "Tell a running agent something; to a finished task it is a further turn. Next: wait_tasks.",
		}, messaging(r)),
		define(tool{
			name: "answer_task", effect: destroys, openWorld: true,
			description: "Answer one of a task's requests. Next: wait_tasks.",
		}, r.Answer),
		define(tool{
			name: "fork_task", effect: destroys, openWorld: true, like: new(task.Request),
			description: "Start a new worktree task from a task's last turn, or from_turn.",
		}, blocking(r, r.Fork)),
		define(tool{
			name: "list_tasks", effect: reads, like: new(task.Request),
			description: "List this repository's tasks, newest first.",
		}, r.List),
		define(tool{
			name: "diff_task", effect: reads,
			description: "Show a task's changes, conflicts and reviews. Next: revise_task or merge_task, with its revision.",
		}, (&diffPager{diff: r.Diff}).page),
		define(tool{
			name: "revise_task", effect: destroys, openWorld: true,
			description: "Draft comments and send them to the agent, drop files or hunks, or sync. Next: diff_task with since.",
		}, blocking(r, r.Revise)),
		define(tool{
			name: "merge_task", effect: destroys,
			description: "Land a worktree task's work, or change nothing and say why. If in_progress, call again.",
		}, func(ctx context.Context, req task.MergeRequest) (*task.Merge, error) {
			req.WaitMS = cmp.Or(req.WaitMS, r.DefaultWait(clientName(ctx)))
			ctx, stop := waitingForJob(ctx)
			defer stop()
			return r.Merge(ctx, req)
		}),
		define(tool{
			name: "publish_task", effect: destroys, pushes: true, like: new(task.MergeRequest),
			description: "Only if the user asks: check work as merge_task does, then push it as a branch.",
		}, func(ctx context.Context, req task.PublishRequest) (*task.Published, error) {
			req.WaitMS = cmp.Or(req.WaitMS, r.DefaultWait(clientName(ctx)))
			ctx, stop := waitingForJob(ctx)
			defer stop()
			return r.Publish(ctx, req)
		}),
		define(tool{
			name: "discard_task", effect: writes,
			description: "Free a task's worktree without merging. The work is saved first.",
		}, r.Discard),
		define(tool{
			name: "plan_task", effect: reads, openWorld: true, like: new(task.Request),
			description: "Have a sub-agent plan a goal. plan.tasks goes into batch_tasks unchanged.",
		}, blocking(r, r.Plan)),
		define(tool{
			name: "review_changes", effect: reads, openWorld: true, like: new(task.Request),
			description: "Get findings and a verdict, best from another backend, on a task, a commit, HEAD since base, or the working tree.",
		}, blocking(r, r.Review)),
		define(tool{
			name: "digest_files", effect: reads, openWorld: true, like: new(task.Request),
			description: "Have a sub-agent answer a question over many files. Credentials are withheld.",
		}, blocking(r, r.Digest)),
		define(tool{
			name: "brainstorm", effect: reads, openWorld: true, like: new(task.Request),
			description: "Get scored ideas from a sub-agent.",
		}, blocking(r, r.Brainstorm)),
		define(tool{
			name: "list_models", effect: reads, openWorld: true, like: new(task.Request),
			description: "List a back end's models and efforts.",
		}, r.Models),
		define(tool{
			name: "list_agents", effect: reads, openWorld: true, like: new(task.Request),
			description: "List a back end's custom agents.",
		}, r.Agents),
		define(tool{
			name: "health", effect: reads, openWorld: true, like: new(task.Request),
			description: "Check git, back ends, sign-in, quota, queue and disk; gives fixes.",
		}, func(ctx context.Context, req task.HealthRequest) (*task.Health, error) {
			req.Version = o.Version
			return r.Health(ctx, req)
		}),
	}
}

func clientName(ctx context.Context) string {
	if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok {
		return session.GetClientInfo().Name
	}
	return ""
}

// waitingForJob leaves a job running, and its result for the next call, if this call's connection ends.
func waitingForJob(ctx context.Context) (context.Context, func() bool) {
	if c := connectionOf(ctx); c != nil {
		ctx = runner.WithConnection(ctx, c.up)
	}
	return untilReplaced(ctx)
}
