package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/health"
	"github.com/coppice/coppice/runner/task"
)

// Health checks this installation. A problem is part of the result, with its fix.
func (r *Runner) Health(ctx context.Context, req task.HealthRequest) (*task.Health, error) {
	return checked(ctx, req, func(ctx context.Context, req task.HealthRequest) (*task.Health, error) {
		return health.Examine(ctx, r.finder.Store, req)
	})
}

// Metrics counts the tasks of every repository.
func (r *Runner) Metrics(ctx context.Context) (*task.Metrics, error) {
	return health.Count(ctx, r.finder.Store)
}
