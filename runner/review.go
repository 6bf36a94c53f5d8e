package runner

import (
	"context"
	"io"

	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Revise changes a task that is under review. If it sends the drafts, it returns as Run does for that turn, and
// otherwise a *task.Revised.
func (r *Runner) Revise(ctx context.Context, req task.ReviseRequest, follow func(text string)) (task.Reply, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if err := r.resolveLatestTask(ctx, "task_id", &req.TaskID, ""); err != nil {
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
	return r.awaitStarted(ctx, sent, req.Background, until, follow)
}

// Diff returns all that a task or a batch changed.
func (r *Runner) Diff(ctx context.Context, req task.DiffRequest) (*task.Diff, error) {
	return checked(ctx, req, r.differ.Diff)
}

// ReadFile gives read the content of a file at one end of a Diff.
func (r *Runner) ReadFile(ctx context.Context, req task.FileRequest, read func(io.Reader) error) error {
	return r.differ.ReadFile(ctx, req, read)
}

// Pager returns the shell command that the user's git pages with.
func Pager(ctx context.Context) (string, error) { return worktree.Pager(ctx) }

// Path returns the folder that a task works in.
func (r *Runner) Path(ctx context.Context, ref task.Ref) (string, error) {
	t, err := r.finder.Find(ctx, ref.TaskID, "")
	if err != nil {
		return "", task.About("task_id", err)
	}
	return workspace.Of(r.finder.Store, t).Dir()
}

// Merge lands a task's work or takes it back, or refuses and changes nothing. If ctx ends, the merge is
// cancelled. If WaitMS runs out or this process ends, it goes on, and the same call from any process gets its result.
func (r *Runner) Merge(ctx context.Context, req task.MergeRequest) (*task.Merge, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if err := r.resolveLatestTask(ctx, "task_id", &req.TaskID, ""); err != nil {
		return nil, err
	}
	if err := resolveLatestBatch(ctx, &req.BatchID); err != nil {
		return nil, err
	}
	return r.merger.Merge(ctx, req, watch.Deadline(req.WaitMS))
}
