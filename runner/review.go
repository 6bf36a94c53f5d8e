package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// Revise changes a task that is under review. If it sends the drafts, it returns as Run does for that turn, and
// otherwise a *task.Revised.
func (r *Runner) Revise(ctx context.Context, req task.ReviseRequest, follow func(text string)) (task.Reply, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if err := r.ownTask(ctx, "task_id", &req.TaskID, ""); err != nil {
		return nil, err
	}
	if req.Sync {
		if err := r.publisher.Refresh(ctx, req.TaskID, ""); err != nil {
			return nil, err
		}
	}
	until := watch.Deadline(req.WaitMS)
	revised, sent, err := r.reviser.Revise(ctx, req)
	switch {
	case err != nil:
		return nil, err
	case sent == nil:
		return revised, nil
	}
	clientOf(ctx).Note(sent)
	if req.Background {
		return watch.Handle(sent), nil
	}
	return r.watcher.Await(ctx, sent, until, follow)
}

// History tells what a task or a batch was asked, what it did and what that cost.
func (r *Runner) History(ctx context.Context, req task.HistoryRequest) (*task.History, error) {
	r.publisher.SettleAll(ctx)
	return checked(ctx, req, r.watcher.History)
}
