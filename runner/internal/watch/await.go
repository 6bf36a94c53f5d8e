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
	ended := func(now []*state.Task) bool { return now[0].LastFollowOn(turn).Status().Finished() }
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

// Handle describes a task that is still going on.
func Handle(r *state.Task) *task.Handle {
	return &task.Handle{
		TaskID: r.ID, Name: r.Name, Status: r.Turn().Status(), Started: true, Worktree: r.WorktreeInfo(),
		StreamFile: r.StreamFile, TranscriptFile: r.TranscriptFile, Warnings: text.List(r.Turn().Warnings),
		Outstanding: r.Outstanding(),
	}
}
