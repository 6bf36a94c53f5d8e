package watch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/detached"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// ErrReplaced is a cause of a context's end that stops the wait of a starting call and leaves its tasks running.
var ErrReplaced = detached.ErrReplaced

func cancelled(ctx context.Context) bool {
	return ctx.Err() != nil && !errors.Is(context.Cause(ctx), ErrReplaced)
}

// Rejoin is Await for the turn at an index, which an earlier call started.
func (w Watcher) Rejoin(
	ctx context.Context, r *state.Task, turn int, until time.Time, follow Follower,
) (task.Reply, error) {
	if last := r.LastFollowOn(turn); last != r.Turn() {
		return r.Result(last), nil
	}
	return w.Await(ctx, r, until, follow)
}

// AwaitAnswer waits until a request is no longer open, and returns it if it still is.
func (w Watcher) AwaitAnswer(
	ctx context.Context, r *state.Task, requestID string, until time.Time,
) (open *task.AgentRequest, err error) {
	err = w.block(ctx, wait{records: []*state.Task{r}, until: until, done: func(now []*state.Task) bool {
		requests := now[0].OpenRequests()
		open = nil
		if i := slices.IndexFunc(requests, func(r task.AgentRequest) bool { return r.ID == requestID }); i >= 0 {
			open = &requests[i]
		}
		return open == nil
	}})
	return open, err
}
