package runner

import (
	"context"
	"time"

	"github.com/coppice/coppice/runner/internal/publish"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// Publish pushes a task's or a batch's work as a branch, or reads the feedback on it.
func (r *Runner) Publish(ctx context.Context, req task.PublishRequest) (*task.Published, error) {
	if err := r.checkAndResolvePublish(ctx, &req); err != nil {
		return nil, err
	}
	return r.publisher.Publish(ctx, req, watch.Deadline(req.WaitMS))
}

func (r *Runner) checkAndResolvePublish(ctx context.Context, req *task.PublishRequest) error {
	if err := param.Check(req); err != nil {
		return err
	}
	if err := r.resolveLatestTask(ctx, "task_id", &req.TaskID, ""); err != nil {
		return err
	}
	return resolveLatestBatch(ctx, &req.BatchID)
}

// Following says how to see a pull request through, and is told of each step.
type Following struct {
	// Rounds bounds the agents' turns, and Interval is the time between two looks at the request.
	Rounds     int
	Interval   time.Duration
	Report     func(*task.Published)
	Say        func(step string)
	Transcript func(text string)
}

// ErrRoundsUsed is FollowRequest's error for a request that is still open.
var ErrRoundsUsed = publish.ErrRoundsUsed

// FollowRequest publishes, and then repeats feedback, sync, turn and push until the request is merged or closed.
func (r *Runner) FollowRequest(ctx context.Context, req task.PublishRequest, how Following) (*task.Published, error) {
	if err := r.checkAndResolvePublish(ctx, &req); err != nil {
		return nil, err
	}
	follower := publish.Follower{
		Publisher: r.publisher, Reviser: r.reviser, Rounds: how.Rounds, Interval: how.Interval,
		Report: how.Report, Say: how.Say, Transcript: how.Transcript,
	}
	return follower.Follow(ctx, req)
}
