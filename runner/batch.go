package runner

import (
	"context"
	"time"

	"github.com/coppice/coppice/runner/internal/planfile"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// Batch starts a plan and, unless it is a background or dry run, waits for it. follow,
// which may be nil, is given a line whenever a task's state changes. If ctx ends during
// the wait, the batch is cancelled and its work is kept.
func (r *Runner) Batch(ctx context.Context, req task.BatchRequest, follow func(text string)) (*task.Waited, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	until := watch.Deadline(req.WaitMS)
	members, err := r.submitter.Batch(ctx, req)
	switch {
	case err != nil:
		return nil, err
	case req.DryRun:
		return watch.Planned(members), nil
	}
	clientOf(ctx).Note(members...)
	if req.Background {
		until = time.Now()
	}
	return r.watcher.AwaitBatch(ctx, members, until, req.IgnoreAttention, follow)
}

// MaxPlanBytes is the limit on a plan's file.
const MaxPlanBytes = planfile.MaxBytes

// ParseBatch reads a plan that a person saved, in JSON or TOML. Its errors name the line.
func ParseBatch(data []byte) (task.BatchRequest, error) { return planfile.Parse(data) }

// LocateInPlan adds a line to an error that is about a task or a key of req, which was read from data.
func LocateInPlan(err error, req task.BatchRequest, data []byte) error {
	return planfile.Locate(err, req, data)
}
