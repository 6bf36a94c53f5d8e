package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/propose"
	"github.com/coppice/coppice/runner/task"
)

// Init proposes a repository's .coppice.toml and .worktreeinclude, and can write those that it lacks.
// It runs none of the repository's code, and trusts nothing.
func (r *Runner) Init(ctx context.Context, req task.InitRequest) (*task.Init, error) {
	return checked(ctx, req, func(ctx context.Context, req task.InitRequest) (*task.Init, error) {
		return propose.Init(ctx, r.finder.Store, req)
	})
}
