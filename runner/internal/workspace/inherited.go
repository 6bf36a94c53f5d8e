package workspace

import (
	"context"
	"slices"

	"github.com/coppice/coppice/worktree"
)

// A fork's pending base lacks the work that it has from its source. If that work reaches the target another way, a
// merge from the pending base would not see what the fork has taken back or changed of it.

// baseWithInherited returns the base for merging a fork's work with a target: the pending base, with those of the
// inherited files that the target has too.
func (w Workspace) baseWithInherited(ctx context.Context, base, target worktree.TreeID) (worktree.TreeID, error) {
	start := w.worktree().AtStart
	if w.Task().Source().Task == "" || start.Capture.Work.Tree == start.PendingBase.Tree {
		return base, nil
	}
	from, to := start.PendingBase.Tree, start.Capture.Work.Tree
	inherited, err := w.repo.ChangedPaths(ctx, from, to)
	if err != nil {
		return "", err
	}
	merged, conflicts, err := w.repo.Merge(ctx, worktree.ThreeWay{Base: from, Ours: target, Theirs: to})
	if err != nil {
		return "", err
	}
	lacking, err := w.repo.ChangedPaths(ctx, target, merged)
	if err != nil {
		return "", err
	}
	onTarget := worktree.ApartFrom(inherited, slices.Concat(lacking, conflicts))
	// A file that the source changed again before it landed conflicts with its earlier self.
	if source, err := w.store.Get(w.Task().Source().Task); err == nil {
		for _, l := range source.Worktree.ActiveLandings() {
			landed, err := w.repo.ChangedPaths(ctx, l.BaseBefore.Tree, l.BaseAfter.Tree)
			if err != nil {
				return "", err
			}
			missing, err := w.repo.ChangedPaths(ctx, l.BaseAfter.Tree, target)
			if err != nil {
				return "", err
			}
			onTarget = append(onTarget, worktree.ApartFrom(worktree.Intersect(inherited, landed), missing)...)
		}
	}
	withAll, _, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: from, Ours: to, Theirs: base})
	if err != nil {
		return "", err
	}
	return w.repo.TakePaths(ctx, worktree.TakeRequest{Into: base, From: withAll, Paths: onTarget})
}

// OvertakenBySource returns the files that a fork's change, from Base to Theirs, would merge wrongly into the target,
// Ours, until it is synced.
func (w Workspace) OvertakenBySource(ctx context.Context, trees worktree.ThreeWay) ([]string, error) {
	base, err := w.baseWithInherited(ctx, trees.Base, trees.Ours)
	if err != nil || base == trees.Base {
		return nil, err
	}
	plain, _, err := w.repo.Merge(ctx, trees)
	if err != nil {
		return nil, err
	}
	trees.Base = base
	right, _, err := w.repo.Merge(ctx, trees)
	if err != nil {
		return nil, err
	}
	return w.repo.ChangedPaths(ctx, plain, right)
}
