package watch

import (
	"context"
	"time"

	"github.com/coppice/coppice/runner/internal/control"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// Await waits for the turn that was just started, and those that follow on from it, or for a request of its agent's.
// If ctx ends first, the turn is cancelled, and its result says so.
func (w Watcher) Await(
	ctx context.Context, started *state.Task, until time.Time, follow Follower,
) (task.Reply, error) {
	turn := len(started.Turns) - 1
	on := wait{records: []*state.Task{started}, until: until, follow: follow, offsets: []int64{started.Turn().Offset}}
	ended := turnEnded(started)
	on.done = func(now []*state.Task) bool { return ended(now) || awaitsAnswer(now[0]) }
	err := w.block(ctx, on)
	if cancelled(ctx) {
		control.Cancel(w.Store, started)
		on.until, on.done = time.Time{}, ended
		err = w.block(context.WithoutCancel(ctx), on)
	}
	if err != nil {
		return nil, err
	}
	if r := on.records[0]; ended(on.records) {
		return r.Result(r.LastFollowOn(turn)), nil
	}
	handle := Handle(on.records[0])
	handle.Cursor = int(on.offsets[0])
	return handle, nil
}

// Stop cancels a task's turn, with those that follow on from it, and waits for their end even if ctx has ended.
func (w Watcher) Stop(ctx context.Context, t *state.Task) error {
	control.Cancel(w.Store, t)
	return w.block(context.WithoutCancel(ctx), wait{records: []*state.Task{t}, done: turnEnded(t), offsets: []int64{0}})
}

// turnEnded is the condition that a task's present turn has ended, with those that follow on from it.
func turnEnded(t *state.Task) func(now []*state.Task) bool {
	turn := len(t.Turns) - 1
	return func(now []*state.Task) bool { return now[0].LastFollowOn(turn).Status().Finished() }
}

// Handle describes a task that is still going on.
func Handle(r *state.Task) *task.Handle {
	return &task.Handle{
		TaskID: r.ID, Name: r.Name, Status: r.Turn().Status(), Started: true, Worktree: r.WorktreeInfo(),
		StreamFile: r.StreamFile, TranscriptFile: r.TranscriptFile, Warnings: text.List(r.Turn().Warnings),
		Outstanding: r.Outstanding(),
	}
}
