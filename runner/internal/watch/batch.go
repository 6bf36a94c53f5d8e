package watch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// AwaitBatch waits for a batch that was just started. If ctx ends first, it is cancelled.
func (w Watcher) AwaitBatch(
	ctx context.Context, started batch.Members, until time.Time, ignoreAttention bool, follow Follower,
) (*task.Waited, error) {
	on := wait{records: slices.Clone(started), until: until, reopens: true}
	on.done = withProgress(follow, func(now []*state.Task) bool {
		return allEnded(now) || needsCaller(now, ignoreAttention)
	})
	err := w.block(ctx, on)
	if cancelled(ctx) {
		return w.Wait(context.WithoutCancel(ctx), task.WaitRequest{BatchID: started[0].Batch.ID, Cancel: true}, follow)
	}
	return describeBatch(on.records), err
}

// withProgress makes a wait's done also give follow a line for each change in a task's state.
func withProgress(follow Follower, done func([]*state.Task) bool) func([]*state.Task) bool {
	told := map[string]string{}
	return func(now []*state.Task) bool {
		for _, r := range now {
			if state := describeState(r); follow != nil && told[r.ID] != state {
				told[r.ID] = state
				follow(fmt.Sprintf("[%d/%d] %s: %s\n", countEnded(now), len(now), cmp.Or(r.Name, r.ID), state))
			}
		}
		return done(now)
	}
}

func describeState(r *state.Task) string {
	switch turn := r.Turn(); {
	case wantsAttention(r):
		return fmt.Sprintf("%s, %s: %s", turn.Status(), turn.Alert.Attention, turn.Alert.AttentionNote)
	case turn.Phase == state.Queued && !turn.NotBefore.IsZero():
		return "queued until the quota resets at " + turn.NotBefore.Local().Format(time.DateTime)
	case turn.Result == nil:
		return string(turn.Status())
	case turn.Result.Failed():
		return fmt.Sprintf("%s: %s", turn.Result.FinishedReason, text.Line(turn.Result.Error, 160))
	default:
		return fmt.Sprintf("%s in %.1fs", turn.Status(), turn.Elapsed())
	}
}
