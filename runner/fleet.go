package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/fleet"
	"github.com/coppice/coppice/worktree"
)

// A Monitor keeps an overview of a repository's tasks, for a face that stays open.
type Monitor = fleet.Monitor

// Monitor returns one for the default folder's repository, which works until ctx ends.
func (r *Runner) Monitor(ctx context.Context) (*Monitor, error) {
	_, checkout, err := r.defaultCheckout(ctx)
	if err != nil {
		return nil, err
	}
	return fleet.New(ctx, r.watcher, r.differ, checkout, r.publisher.RecordMerges)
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
