package workspace

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Unresolved returns the files in tree that still hold the conflict markers of a sync, or of the agent's own merge.
func (w Workspace) Unresolved(ctx context.Context, tree worktree.TreeID) (marked []string, err error) {
	wt := w.worktree()
	if wt.Synced.Ever {
		if marked, err = w.repo.WithMarkers(ctx, wt.PendingBase.Tree, tree); err != nil {
			return nil, err
		}
	}
	if len(wt.BaseMoves.Foreign()) == 0 {
		return marked, nil
	}
	// git's markers have any label, so look only where both sides have made changes.
	theirs, err := w.repo.ChangedPaths(ctx, wt.Base.Tree, wt.PendingBase.Tree)
	if err != nil {
		return nil, err
	}
	ours, err := w.repo.ChangedPaths(ctx, wt.PendingBase.Tree, tree)
	if err != nil {
		return nil, err
	}
	const marker = "^(<{7}|>{7}) "
	found, err := w.repo.Grep(ctx, tree, marker, worktree.Overlap(theirs, ours))
	if err != nil {
		return nil, err
	}
	intended, err := w.repo.Grep(ctx, wt.PendingBase.Tree, marker, found)
	return sortedUnion(marked, worktree.ApartFrom(found, intended)), err
}

// Unsettled returns the conflicts without markers whose paths are, in tree, still as the sync left them.
func (w Workspace) Unsettled(ctx context.Context, tree worktree.TreeID) ([]state.Conflict, error) {
	conflicts := w.worktree().UnsettledConflicts()
	if len(conflicts) == 0 {
		return nil, nil
	}
	// A sync gives them all the same tree.
	changes, err := w.repo.Changes(ctx, conflicts[0].AsSynced, tree)
	changes = slices.DeleteFunc(changes, func(c worktree.Change) bool { return c.OldID == c.NewID }) // a chmod settles none
	settled := worktree.Touching(ConflictPaths(conflicts), worktree.PathsOf(changes))
	return slices.DeleteFunc(conflicts, func(c state.Conflict) bool { return settled[string(c.Path)] }), err
}

// Unmergeable returns the paths of a sync's conflicts that tree still has, with markers or without.
func (w Workspace) Unmergeable(ctx context.Context, tree worktree.TreeID) ([]string, error) {
	unsettled, err := w.Unsettled(ctx, tree)
	if err != nil {
		return nil, err
	}
	unresolved, err := w.Unresolved(ctx, tree)
	return sortedUnion(unresolved, ConflictPaths(unsettled)), err
}

// ConflictPaths returns the paths of conflicts.
func ConflictPaths(conflicts []state.Conflict) (paths []string) {
	for _, c := range conflicts {
		paths = append(paths, string(c.Path))
	}
	return paths
}

// conflictsWithoutMarkers returns those that stand once a sync has made base the pending base, and synced the work.
func (w Workspace) conflictsWithoutMarkers(
	ctx context.Context, base, synced worktree.TreeID, conflicted []string,
) ([]state.Conflict, error) {
	wt := w.worktree()
	conflicts, err := w.Unsettled(ctx, wt.Work.Tree)
	if err != nil || len(conflicts)+len(conflicted) == 0 {
		return nil, err
	}
	marked, err := w.repo.WithMarkers(ctx, base, synced)
	if err != nil {
		return nil, err
	}
	own, err := w.repo.ChangedPaths(ctx, wt.PendingBase.Tree, wt.Work.Tree)
	if err != nil {
		return nil, err
	}
	sides, err := w.repo.ChangedPaths(ctx, base, wt.Work.Tree)
	if err != nil {
		return nil, err
	}
	// git also names a file that both sides renamed, and that neither has any more.
	differs, byTask := worktree.Touching(conflicted, sides), worktree.Touching(conflicted, own)
	known := worktree.Touching(conflicted, slices.Concat(marked, ConflictPaths(conflicts)))
	for _, path := range conflicted {
		if known[path] || !differs[path] {
			continue
		}
		c := state.Conflict{Path: task.Path(path)}
		if byTask[path] {
			c.TaskSide = wt.Work.Tree
		}
		conflicts = append(conflicts, c)
	}
	for i := range conflicts {
		conflicts[i].AsSynced = synced
	}
	return conflicts, nil
}
