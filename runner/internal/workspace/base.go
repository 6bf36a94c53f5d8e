package workspace

import (
	"cmp"
	"context"
	"slices"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// PendingBase returns the tree that all of the task's unmerged work, now at the tree
// latest, is measured from. In place, that is latest with each file as it was before
// the first turn that touched it, which leaves out what the user did between turns.
func (w Workspace) PendingBase(ctx context.Context, found snapshot.Snapshot) (base worktree.TreeID, err error) {
	if wt := w.worktree(); wt != nil {
		return wt.PendingBase.Tree, nil
	}
	base = cmp.Or(w.Task().Turn().Before.Tree, found.Tree)
	for _, turn := range slices.Backward(w.Task().Turns[:len(w.Task().Turns)-1]) {
		if turn.After.Tree == "" {
			continue
		}
		reverse, err := w.repo.Changes(ctx, turn.After.Tree, turn.Before.Tree)
		if err != nil {
			return "", err
		}
		if base, err = w.repo.EditTree(ctx, base, reverse); err != nil {
			return "", err
		}
	}
	return base, nil
}
