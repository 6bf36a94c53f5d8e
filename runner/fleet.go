package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/fleet"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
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

// Checkout returns the root of the default folder's checkout, or outside git that folder.
func (r *Runner) Checkout(ctx context.Context) (root string, inGit bool, err error) {
	dir, checkout, err := r.defaultCheckout(ctx)
	if checkout != nil {
		dir = checkout.Root
	}
	return dir, checkout != nil, err
}

func (r *Runner) defaultCheckout(ctx context.Context) (dir string, checkout *worktree.Repo, err error) {
	if dir, err = r.config.WorkDir(""); err == nil {
		checkout, err = checkoutAt(ctx, dir, r.config.Home)
	}
	return dir, checkout, err
}
