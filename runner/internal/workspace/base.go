package workspace

import (
	"cmp"
	"context"
	"slices"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// PendingBase returns the tree that all of the task's unmerged work, as found, is measured from. In place, that is
// the latest tree with each file as it was before the first turn that touched it, which leaves out what the user
// did between turns.
func (w Workspace) PendingBase(ctx context.Context, found snapshot.Snapshot) (base worktree.TreeID, err error) {
	if w.worktree() != nil {
		footing, _, err := w.followHead(ctx, found)
		return footing.PendingBase.Tree, err
	}
	if base, err = w.TurnBase(ctx, found); err != nil {
		return "", err
	}
	base = cmp.Or(base, found.Tree)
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

// TurnBase returns the tree that the latest turn's own changes, as found, are measured from.
func (w Workspace) TurnBase(ctx context.Context, found snapshot.Snapshot) (worktree.TreeID, error) {
	if turn := w.Task().Turn(); w.worktree() == nil {
		if turn.After.Tree != "" || turn.Before.Tree == "" {
			return turn.Before.Tree, nil
		}
		pulled, err := w.findPull(ctx, found)
		return pulled.before, err
	}
	base, err := w.PendingBase(ctx, found)
	if err != nil {
		return "", err
	}
	return w.rebaseTurn(ctx, base)
}

// rebaseTurn returns the files that the turn began with, on another pending base.
func (w Workspace) rebaseTurn(ctx context.Context, base worktree.TreeID) (worktree.TreeID, error) {
	tree, _, err := w.repo.Overlay(ctx,
		worktree.ThreeWay{Base: w.worktree().PendingBase.Tree, Ours: w.Task().Turn().Before.Tree, Theirs: base})
	return tree, err
}
