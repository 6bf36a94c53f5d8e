package runner

import (
	"context"
	"time"

	"github.com/coppice/coppice/runner/internal/control"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/task"
)

// A Person is whoever sits at this process's terminal.
type Person struct {
	// MayStop asks whether the turn that is under way may be stopped. An error declines.
	MayStop func(running task.Summary) error
	// Opening is called once the person's turn is recorded, and Follow with its transcript once they have left.
	Opening func(started *task.Handle)
	Follow  func(text string)
}

// Attach opens a task's agent on this process's terminal, as a turn, and returns that turn's result. If ctx ends,
// the turn is cancelled. It is for a process that does nothing else: it takes over Ctrl-C for good, and ends any
// child that is left.
func (r *Runner) Attach(ctx context.Context, ref task.Ref, person Person) (task.Reply, error) {
	t, err := r.finder.Find(ctx, ref.TaskID, "")
	if err != nil {
		return nil, task.About("task_id", err)
	}
	if err := r.submitter.CheckAttach(ctx, t); err != nil {
		return nil, err
	}
	if err := r.stopWithConsent(ctx, t, person); err != nil {
		return nil, err
	}
	ours, theirs, err := proc.SocketPair()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	t, err = r.submitter.Attach(ctx, t, theirs)
	if _ = theirs.Close(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { control.Cancel(r.finder.Store, t) })()
	person.Opening(watch.Handle(t))
	proc.LendTerminal(ours)
	return r.watcher.Await(ctx, t, time.Time{}, person.Follow)
}

func (r *Runner) stopWithConsent(ctx context.Context, t *state.Task, person Person) error {
	if t.Finished() {
		return nil
	}
	if err := person.MayStop(t.Summary()); err != nil {
		return err
	}
	// This reaches only the turn that the person was asked about, and those that follow on from it.
	return r.watcher.Stop(ctx, t)
}
