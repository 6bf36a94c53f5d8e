package workspace

import (
	"context"
	"fmt"
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// shortRevision is how many characters of a revision the dashboard shows.
const shortRevision = 7

// CheckShortRevision refuses an argument that gives too little of a revision.
func CheckShortRevision(argument, given string) error {
	if given != "" && len(given) < shortRevision {
		return task.Invalid(argument, "give at least its first %d digits", shortRevision)
	}
	return nil
}

// Guard returns a revision that names its base too, and so is never ambiguous.
func Guard(base, work worktree.TreeID) string { return fmt.Sprintf("%.30s.%.30s", work, base) }

// CheckRevision refuses if the caller has given a revision, and the work, from base, is not what that stood for.
func (w Workspace) CheckRevision(ctx context.Context, given string, base, work worktree.TreeID) error {
	t := w.Task()
	if given == Guard(base, work) {
		return nil
	}
	if strings.HasPrefix(given, Guard("", work)) {
		return task.Refuse(task.RefusedStaleRevision, "the files of %s are the same, but its diff has changed", t.Label()).
			Do(task.ActionDiff, t.ID, "to read it again")
	}
	if !strings.HasPrefix(string(work), given) {
		return task.Refuse(task.RefusedStaleRevision, "the work of %s is at revision %s, not the one given", t.Label(), work).
			Do(task.ActionDiff, t.ID, "to read it again")
	}
	if given == "" || t.Worktree == nil {
		return nil
	}
	grown, err := w.diffHasGrown(ctx, base, work)
	if grown || work == t.Worktree.AmbiguousRevision {
		return task.Refuse(task.RefusedStaleRevision, "the files of %s are the same, but its history and so its diff have "+
			"changed", t.Label()).Do(task.ActionDiff, t.ID, "to read it again, and then give no revision")
	}
	return err
}

// diffHasGrown reports whether a turn ended with these same files, and they now make a change that they did not then.
// That is so if a later turn took back what a sync had brought in. An undo brings back only what had been accepted.
func (w Workspace) diffHasGrown(ctx context.Context, base, work worktree.TreeID) (bool, error) {
	wt := w.worktree()
	for _, c := range w.Task().Checkpoints() {
		onlyLanded := c.Landings != len(wt.Landings) && c.Synced.Tip == wt.Synced.Tip
		if c.Capture.Work.Tree != work || c.PendingBase.Tree == base || onlyLanded {
			continue
		}
		if grown, err := w.growsWithBase(ctx, c.PendingBase.Tree, base, work); err != nil || grown {
			return grown, err
		}
	}
	return false, nil
}

// growsWithBase reports whether some work makes a change from a new base that it did not make from the old one.
func (w Workspace) growsWithBase(ctx context.Context, oldBase, newBase, work worktree.TreeID) (bool, error) {
	if oldBase == newBase {
		return false, nil
	}
	moved, err := w.repo.ChangedPaths(ctx, oldBase, newBase)
	if err != nil {
		return false, err
	}
	pending, err := w.repo.ChangedPaths(ctx, newBase, work)
	return len(worktree.Intersect(moved, pending)) > 0, err
}
