package workspace

import (
	"context"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// TakeHookEdits gives the work what commit hooks changed in a merged tree. Edits that do not fit the work, which may
// lack the target's latest changes, are returned, and then nothing is taken.
//
// The files are written before the record. After a kill each is either as it was or as the hooks left it, and the
// next capture takes them as they are.
func (w Workspace) TakeHookEdits(
	ctx context.Context, merged worktree.TreeID, edits []worktree.Change,
) (misfits []string, err error) {
	edited, err := w.repo.EditTree(ctx, merged, edits)
	if err != nil {
		return nil, err
	}
	if _, err := w.Capture(ctx); err != nil { // somebody may have edited it while the hooks ran
		return nil, err
	}
	was := w.worktree().Work
	tree, conflicts, err := w.repo.Merge(ctx, worktree.ThreeWay{Base: merged, Ours: was.Tree, Theirs: edited})
	if err != nil || len(conflicts) > 0 {
		return conflicts, err
	}
	if tree == was.Tree {
		return worktree.PathsOf(edits), nil
	}
	work, err := w.commitAndPin(ctx, tree, "what a commit hook changed", was.Commit)
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	if w.Present() {
		if misfits, err := w.writeEdits(ctx, was.Tree, tree); err != nil || len(misfits) > 0 {
			return misfits, err
		}
	}
	paths := task.Paths(sortedUnion(worktree.PathsOf(edits)))
	if err := w.Update(func(t *state.Task) error { return t.TakeHookEdit(work, paths) }); err != nil {
		return nil, err
	}
	w.updateWorkRef(ctx)
	return nil, nil
}

// writeEdits changes the worktree's files, unless ignored ones are in the way.
func (w Workspace) writeEdits(ctx context.Context, from, to worktree.TreeID) (obstacles []string, err error) {
	changes, err := w.repo.Changes(ctx, from, to)
	if err != nil {
		return nil, err
	}
	if obstacles := w.Checkout().Obstacles(changes); len(obstacles) > 0 {
		return obstacles, nil
	}
	baseline, err := snapshot.OpenBaseline(w.Checkout(), w.baselineDir())
	if err != nil {
		return nil, err
	}
	return nil, baseline.Write(ctx, to, changes)
}
