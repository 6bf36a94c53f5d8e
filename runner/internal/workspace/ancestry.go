package workspace

import (
	"cmp"
	"context"

	"github.com/coppice/coppice/worktree"
)

// lastShared returns the latest commit that commit has in common with others; none with the empty tree if there is none.
func (w Workspace) lastShared(
	ctx context.Context, commit worktree.CommitID, others ...worktree.CommitID,
) (worktree.Point, error) {
	shared, err := w.repo.Shares(ctx, commit, others...)
	if err != nil {
		return worktree.Point{}, err
	}
	return w.repo.PointAt(ctx, cmp.Or(shared...))
}

// sharedTree returns the files of all that commit has in common with others.
func (w Workspace) sharedTree(
	ctx context.Context, commit worktree.CommitID, others ...worktree.CommitID,
) (worktree.TreeID, error) {
	shared, err := w.repo.Shares(ctx, commit, others...)
	if err != nil {
		return "", err
	}
	return w.joinedTree(ctx, shared)
}

// joinedTree merges commits, as git does with several merge bases. For none it returns the empty tree.
func (w Workspace) joinedTree(ctx context.Context, commits []worktree.CommitID) (worktree.TreeID, error) {
	first, err := w.repo.PointAt(ctx, cmp.Or(commits...))
	if err != nil || len(commits) < 2 {
		return first.Tree, err
	}
	return w.treeWith(ctx, first, commits[1:])
}

// treeWith returns a commit's tree with the changes of other commits, which win where they conflict.
func (w Workspace) treeWith(ctx context.Context, start worktree.Point, others []worktree.CommitID) (worktree.TreeID, error) {
	tree, known := start.Tree, []worktree.CommitID{start.Commit}
	for _, commit := range others {
		from, err := w.sharedTree(ctx, commit, known...)
		if err != nil {
			return "", err
		}
		to, err := w.repo.PointAt(ctx, commit)
		if err != nil {
			return "", err
		}
		if tree, _, err = w.repo.Overlay(ctx, worktree.ThreeWay{Base: from, Ours: tree, Theirs: to.Tree}); err != nil {
			return "", err
		}
		known = append(known, commit)
	}
	return tree, nil
}
