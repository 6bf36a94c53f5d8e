package mcp

import (
	"context"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

// Tools lists every tool, for the manual's reference page.
func Tools() []Tool { return tools(nil, Options{}) }

func tools(r *runner.Runner, o Options) []Tool {
	run := func(readOnly bool) func(context.Context, task.Request) (any, error) {
		return blocking(r, func(ctx context.Context, req task.Request, follow func(string)) (task.Reply, error) {
			req.ReadOnly = readOnly
			return r.Run(ctx, req, follow)
		})
	}
	return []Tool{
		define(tool{
			name: "general_task", effect: destroys,
			description: "Delegate a coding task to a sub-agent. Use worktree and background to run several. Next: wait_tasks, diff_task.",
		}, run(false)),
		define(tool{
			name: "explore_task", effect: reads,
			description: "Ask a read-only sub-agent about code. Next: read response, or wait_tasks.",
		}, run(true)),
		define(tool{
			name: "batch_tasks", effect: destroys,
			description: "Run many tasks in parallel worktrees. Next: wait_tasks, merge_task with batch_id.",
		}, blocking(r, r.Batch)),
		define(tool{
			name: "watch_task", effect: writes,
			description: "See a task's transcript or full result, or cancel it. Next: message_task or diff_task.",
		}, watching(r)),
		define(tool{
			name: "wait_tasks", effect: writes,
			description: "Wait for started tasks; repeat until finished. Next: diff_task, or answer_task for requests.",
		}, waitForTasks(r)),
		define(tool{
			name: "message_task", effect: destroys,
			description: "Correct a running agent, or follow up a finished one. Next: wait_tasks.",
		}, messaging(r)),
		define(tool{
			name: "answer_task", effect: destroys,
			description: "Reply when a wait returns requests. Next: wait_tasks.",
		}, r.Answer),
		define(tool{
			name: "fork_task", effect: destroys,
			description: "Try another way in a copy of a task. Next: wait_tasks.",
		}, blocking(r, r.Fork)),
		define(tool{
			name: "list_tasks", effect: reads,
			description: "Find tasks whose ids you lost. Next: wait_tasks or diff_task.",
		}, r.List),
		define(tool{
			name: "diff_task", effect: reads,
			description: "Read a task's changes before landing. Next: revise_task or merge_task.",
		}, (&diffPager{diff: r.Diff}).page),
		define(tool{
			name: "revise_task", effect: destroys,
			description: "Fix reviewed work: send comments, drop hunks or sync. Next: diff_task with since.",
		}, blocking(r, r.Revise)),
		define(tool{
			name: "merge_task", effect: destroys,
			description: "Check and land reviewed work. Next: repeat if in_progress; if refused, do as error says.",
		}, asJob(r, r.Merge)),
		define(tool{
			name: "publish_task", effect: destroys,
			description: "Only if the user asks: check work and push a branch. Next: repeat if in_progress.",
		}, asJob(r, r.Publish)),
		define(tool{
			name: "discard_task", effect: writes,
			description: "Give up unwanted work; a copy is kept. Next: restore, if needed.",
		}, r.Discard),
		define(tool{
			name: "plan_task", effect: reads,
			description: "Split a large goal into tasks. Next: batch_tasks with plan.tasks.",
		}, blocking(r, r.Plan)),
		define(tool{
			name: "review_changes", effect: reads,
			description: "Get a second opinion on a task, commits or uncommitted work. Next: revise_task with findings.",
		}, blocking(r, r.Review)),
		define(tool{
			name: "digest_files", effect: reads,
			description: "Have a sub-agent digest more files than you can read. Next: read response.",
		}, blocking(r, r.Digest)),
		define(tool{
			name: "brainstorm", effect: reads,
			description: "Get scored ideas when the way is unclear. Next: plan_task.",
		}, blocking(r, r.Brainstorm)),
		define(tool{
			name: "list_models", effect: reads,
			description: "Choose a model. Next: pass it as model.",
		}, r.Models),
		define(tool{
			name: "list_agents", effect: reads,
			description: "Choose a custom agent. Next: pass it as agent.",
		}, r.Agents),
		define(tool{
			name: "health", effect: reads,
			description: "Diagnose tasks that fail to start. Next: apply its fixes.",
		}, func(ctx context.Context, req task.HealthRequest) (*task.Health, error) {
			req.Version = o.Version
			return r.Health(ctx, req)
		}),
	}
}
