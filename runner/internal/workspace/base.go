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
		position, _, err := w.positionFor(ctx, found)
		return position.PendingBase.Tree, err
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
		if base, err = w.takeBack(ctx, base, reverse); err != nil {
			return "", err
		}
	}
	return base, nil
}

// takeBack reverses changes in a tree, but not those whose place the user has since taken with a file or a folder.
func (w Workspace) takeBack(ctx context.Context, tree worktree.TreeID, reverse []worktree.Change) (worktree.TreeID, error) {
	edited, err := w.repo.EditTree(ctx, tree, reverse)
	if err != nil {
		return "", err
	}
	changed, err := w.repo.ChangedPaths(ctx, tree, edited)
	if err != nil {
		return "", err
	}
	displaced := without(changed, worktree.PathsOf(reverse))
	if len(displaced) == 0 {
		return edited, nil
	}
	apart := worktree.ApartFrom(worktree.PathsOf(reverse), displaced)
	return w.repo.EditTree(ctx, tree, slices.DeleteFunc(reverse, func(c worktree.Change) bool {
		return c.Status != 'D' && !worktree.Among(apart, c.Path)
	}))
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
