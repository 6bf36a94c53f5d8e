package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/detached"
	"github.com/coppice/coppice/runner/internal/merge"
	"github.com/coppice/coppice/runner/internal/publish"
	"github.com/coppice/coppice/runner/task"
)

// jobHandlers has what a job's process does for each kind of job.
var jobHandlers = detached.Handlers{task.JobMerge: merge.Handle, task.JobUndo: merge.Handle, task.JobPublish: publish.Handle}

// WithConnection says that a call's reply reaches nobody once connection has ended. A merge's result then stays for
// the next call.
func WithConnection(ctx, connection context.Context) context.Context {
	return detached.WithConnection(ctx, connection)
}

// JobOf returns what there is to show of the merges and pushes of a task or a batch.
func (r *Runner) JobOf(ctx context.Context, id string) (*task.JobState, error) {
	return r.watcher.JobOf(ctx, id)
}
