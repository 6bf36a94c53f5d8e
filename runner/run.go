package runner

import (
	"context"
	"time"

	"github.com/coppice/coppice/runner/internal/recipe"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// Run starts a turn and, unless it is a background or dry run, waits for it.
// follow, which may be nil, is given the transcript as it is written. If ctx ends
// during the wait, the turn is cancelled and its work is kept.
func (r *Runner) Run(ctx context.Context, req task.Request, follow func(text string)) (task.Reply, error) {
	return r.run(ctx, &req, follow, func() (task.Request, *recipe.Job, error) { return req, nil, nil })
}

// run checks a call's arguments, and then runs the turn that prepare makes from them.
func (r *Runner) run(
	ctx context.Context, arguments any, follow func(string), prepare func() (task.Request, *recipe.Job, error),
) (task.Reply, error) {
	if err := param.Check(arguments); err != nil {
		return nil, err
	}
	req, job, err := prepare()
	if err != nil {
		return nil, err
	}
	if err := r.resolveLatestTask(ctx, "continue_task", &req.ContinueTask, req.Cwd); err != nil {
		return nil, err
	}
	if req.Sync && req.ContinueTask != "" && !req.DryRun {
		if err := r.publisher.Refresh(ctx, req.ContinueTask, req.Cwd); err != nil {
			return nil, err
		}
	}
	until := watch.Deadline(req.WaitMS)
	record, plan, err := r.submitter.Submit(ctx, req, job)
	switch {
	case err != nil:
		return nil, err
	case plan != nil:
		return plan, nil
	}
	return r.awaitStarted(ctx, record, req.Background, until, follow)
}

// awaitStarted notes that the client has started a task's turn, and waits for it unless it runs in the background.
func (r *Runner) awaitStarted(
	ctx context.Context, t *state.Task, background bool, until time.Time, follow func(string),
) (task.Reply, error) {
	clientOf(ctx).Note(t)
	if background {
		return watch.Handle(t), nil
	}
	return r.watcher.Await(ctx, t, until, follow)
}

// Fork is Run for a new task that starts from the files, settings and conversation of a turn of another.
func (r *Runner) Fork(ctx context.Context, req task.ForkRequest, follow func(text string)) (task.Reply, error) {
	return r.run(ctx, &req, follow, func() (task.Request, *recipe.Job, error) {
		err := r.resolveLatestTask(ctx, "task_id", &req.TaskID, "")
		return task.Request{
			ForkTask: req.TaskID, FromTurn: req.FromTurn, Prompt: req.Prompt, Name: req.Name, Background: req.Background,
			WaitMS: req.WaitMS, Settings: task.Settings{Backend: req.Backend, Model: req.Model},
		}, nil, err
	})
}
