package runner

import (
	"context"

	"github.com/coppice/coppice/runner/task"
)

// Discard frees a task's worktree after saving its work, or restores it.
func (r *Runner) Discard(ctx context.Context, req task.DiscardRequest) (*task.Discard, error) {
	if err := r.resolveLatestTask(ctx, "task_id", &req.TaskID, ""); err != nil {
		return nil, err
	}
	return checked(ctx, req, r.cleaner.Discard)
}

// GC frees the worktrees of finished tasks, and deletes the tasks that have expired.
func (r *Runner) GC(ctx context.Context, req task.GCRequest) (*task.GC, error) {
	if !req.DryRun {
		r.publisher.RecordMerges(ctx)
	}
	return checked(ctx, req, r.cleaner.GC)
}

// Sweep deletes tasks that are older than the retention time and hold no work.
func (r *Runner) Sweep(ctx context.Context) error { return r.cleaner.Sweep(ctx) }
