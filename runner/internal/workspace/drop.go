package workspace

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// PinTree saves a tree for as long as the task lasts.
func (w Workspace) PinTree(ctx context.Context, tree worktree.TreeID) error {
	_, err := w.commitAndPin(ctx, tree, "under review")
	return err
}

// CheckDrop refuses a drop that would write over files which are no part of the work.
func (w Workspace) CheckDrop(ctx context.Context, d state.Drop) error {
	changes, err := w.repo.Changes(ctx, d.From, d.To)
	if err != nil {
		return err
	}
	obstacles := worktree.Overlap(worktree.PathsOf(changes), append(rawPaths(w.worktree().Kept), w.worktree().UntrackedFiles()...))
	if w.Present() {
		obstacles = sortedUnion(obstacles, w.Checkout().Obstacles(changes))
	}
	if len(obstacles) > 0 {
		return inTheWay(w.Task().ID, obstacles)
	}
	return nil
}

func inTheWay(id string, obstacles []string) error {
	return task.Refuse(task.RefusedDirtyOverlap, "the worktree has files that git ignores or no longer tracks in the way: %s",
		text.Some(obstacles)).At(obstacles).Do(task.ActionPath, id, "to find them")
}

// Drop takes the latest turn's drop out of the folder, which that turn has just opened. The audit then finds the
// change, as it would an agent's.
func (w Workspace) Drop(ctx context.Context) error {
	d, work := w.Task().Turn().Drop, w.worktree().Work.Tree
	// A new setup, or a person, may have changed the files since the drop was planned.
	tree, conflicts, err := w.repo.Merge(ctx, worktree.ThreeWay{Base: d.From, Ours: work, Theirs: d.To})
	if err != nil {
		return err
	}
	if len(conflicts) > 0 {
		return fmt.Errorf("these have changed since the call: %s", text.Some(conflicts))
	}
	if err := w.PinTree(ctx, tree); err != nil {
		return err
	}
	obstacles, err := w.writeEdits(context.WithoutCancel(ctx), work, tree)
	if len(obstacles) > 0 {
		return inTheWay(w.Task().ID, obstacles)
	}
	return err
}
