package snapshot

import (
	"context"

	"github.com/coppice/coppice/worktree"
)

// Land is Apply for a checkout of the user's. It writes through the checkout's stage, which the caller settles.
func (f *Files) Land(ctx context.Context, tree worktree.TreeID) error {
	r := f.index.repo
	if err := f.index.load(ctx); err != nil {
		return err
	}
	// The user's index will not hold the change, so a file outside a sparse checkout must be written too.
	index := f.index.git.Config("core.sparseCheckout=false")
	return r.Stage(r.StageName()).Write(ctx, worktree.WriteRequest{From: f.Tree, To: tree, Index: index})
}
