package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/fleet"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// A Monitor keeps an overview of tasks, for a face that stays open.
type Monitor = fleet.Monitor

// Monitor returns one that works until ctx ends.
func (r *Runner) Monitor(ctx context.Context, scope task.Scope) (*Monitor, error) {
	if err := param.Check(&scope); err != nil {
		return nil, err
	}
	return fleet.New(ctx, r.watcher, r.differ, scope, r.publisher.RecordMerges)
}
