package workspace

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// Other people's commits on a task's published branch go into its pending base as well as its files, so they are not
// its work. Only a change to the task's own lines cannot be told apart, and shows in the task's diff.

// WithAddition adds other people's change to a tree that lacks the task's work, in the files where it applies there.
func WithAddition(ctx context.Context, repo worktree.Repo, tree worktree.TreeID, a state.Addition) (worktree.TreeID, error) {
	tree, _, err := repo.Overlay(ctx, worktree.ThreeWay{Base: a.FromOnTarget, Ours: a.To.Tree, Theirs: tree})
	return tree, err
}

// withAdditions returns a workspace whose copy of the task has taken in the additions to its branch, with the conflicts
// that this leaves. Its points keep their commits, so only a sync's plan can use it.
func (w Workspace) withAdditions(ctx context.Context) (_ Workspace, conflicts []string, err error) {
	p, err := w.store.Publication(w.worktree().Publication)
	if p == nil {
		return w, nil, err
	}
	t, wt := *w.Task(), *w.worktree()
	t.Worktree = &wt
	for _, a := range p.UnsyncedAdditions(w.worktree()) {
		own, err := w.repo.ChangedPaths(ctx, wt.PendingBase.Tree, wt.Work.Tree)
		if err != nil {
			return w, nil, err
		}
		merged, found, err := w.repo.Merge(ctx, worktree.ThreeWay{Base: a.From, Ours: wt.Work.Tree, Theirs: a.To.Tree})
		if err != nil {
			return w, nil, err
		}
		// The rest are with another task of the batch, or with the user's uncommitted work.
		notOwn := worktree.ApartFrom(found, own)
		conflicts = slices.Concat(conflicts, worktree.ApartFrom(found, notOwn))
		if wt.Work.Tree, err = w.repo.TakePaths(ctx, worktree.TakeRequest{Into: merged, From: wt.Work.Tree, Paths: notOwn}); err != nil {
			return w, nil, err
		}
		if err := w.addToBase(ctx, &wt, a); err != nil {
			return w, nil, err
		}
		left, err := w.repo.ChangedPaths(ctx, wt.PendingBase.Tree, wt.Work.Tree)
		if err != nil {
			return w, nil, err
		}
		if undone := worktree.ApartFrom(own, left); len(undone) > 0 {
			w.Warn("other people's commits on " + p.Name() + " take back the task's changes to " + text.Some(undone))
		}
	}
	copied := Of(w.store, &t)
	copied.Warn = w.Warn
	return copied, conflicts, nil
}

// addToBase gives a pending base an addition, and first any of the target's commits that came with it.
func (w Workspace) addToBase(ctx context.Context, wt *state.Worktree, a state.Addition) (err error) {
	upstream := wt.Upstream()
	shared, err := w.repo.MergeBase(ctx, upstream.Commit, a.Onto.Commit)
	if err != nil {
		return err
	}
	if shared != a.Onto.Commit {
		from, err := w.repo.PointAt(ctx, shared)
		if err != nil {
			return err
		}
		wt.PendingBase.Tree, _, err = w.repo.Overlay(ctx, worktree.ThreeWay{Base: from.Tree, Ours: wt.PendingBase.Tree, Theirs: a.Onto.Tree})
		if err != nil {
			return err
		}
		if shared == upstream.Commit {
			wt.Synced.Tip = a.Onto
		}
	}
	wt.Synced.Addition = a.To.Commit
	wt.PendingBase.Tree, err = WithAddition(ctx, w.repo, wt.PendingBase.Tree, a)
	return err
}
