package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/propose"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// Init proposes a repository's .coppice.toml and .worktreeinclude, and can write those that it lacks.
// It runs none of the repository's code, and trusts nothing.
func (r *Runner) Init(ctx context.Context, req task.InitRequest) (*task.Init, error) {
	return checked(ctx, req, func(ctx context.Context, req task.InitRequest) (*task.Init, error) {
		return propose.Init(ctx, r.finder.Store, req)
	})
}

// Trust lets a repository's .coppice.toml, and the hooks and MCP servers that it gives agents,
// run as they are now. It is the user's decision, so it is no MCP tool and no task may make it.
func (r *Runner) Trust(ctx context.Context, req task.TrustRequest) (*task.Trust, error) {
	return project.SetTrust(ctx, r.finder.Store, req)
}

// Warm fills a repository's pool of spare worktrees, ahead of a batch.
func (r *Runner) Warm(ctx context.Context, req task.WarmRequest) (*task.Pool, error) {
	return checked(ctx, req, func(ctx context.Context, req task.WarmRequest) (*task.Pool, error) {
		return workspace.Warm(ctx, r.finder.Store, req)
	})
}

// Checkout returns the root of the default folder's checkout, or outside git that folder.
func (r *Runner) Checkout(ctx context.Context) (root string, inGit bool, err error) {
	dir, checkout, err := project.CheckoutAt(ctx, r.config, "")
	if checkout != nil {
		dir = checkout.Root
	}
	return dir, checkout != nil, err
}
