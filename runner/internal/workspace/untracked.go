package workspace

import (
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A file that the agent stopped tracking is left out of the work, where it so counts as deleted. The folder keeps
// it, and so does the record, for a restore.

// UntrackedNote explains the deletions, among the changed paths, of files that only leave git. It is "" if there is none.
func UntrackedNote(found snapshot.Snapshot, changed []string) string {
	files := worktree.Intersect(changed, found.Untracked)
	if len(files) == 0 {
		return ""
	}
	return "the task stopped tracking these, so they show as deleted, but a merge leaves your files on disk: " +
		text.Some(files)
}

// leaveOutUntracked takes out of a snapshot of the worktree the files that the agent has stopped tracking. It
// returns the index's stamp if that need not be read again until it changes.
func (w Workspace) leaveOutUntracked(ctx context.Context, found *snapshot.Snapshot) (wholeIndex string, err error) {
	wt, stamp := w.worktree(), w.Checkout().IndexStamp()
	if stamp != "" && stamp == wt.WholeIndex {
		return stamp, nil
	}
	dropped, deleted, err := w.droppedFromIndex(ctx, found.Head)
	removed := w.removedByGit(ctx, found.Head, deleted)
	switch {
	case stamp == "" || err != nil: // a broken index shows among the read errors
		found.Untracked = wt.UntrackedFiles()
	case len(dropped)+len(removed)+len(wt.Untracked) == 0:
		return stamp, nil
	default:
		if found.Untracked, err = w.untrackedOnPurpose(ctx, *found, dropped); err != nil {
			return "", err
		}
		found.Untracked = sortedUnion(found.Untracked, removed)
	}
	found.Tree, err = w.repo.Without(ctx, found.Tree, found.Untracked)
	return "", err
}

// droppedFromIndex lists the files on disk that the user's commits or the agent's had, and the index lacks.
// deleted has the user's that are not on disk either.
func (w Workspace) droppedFromIndex(ctx context.Context, head worktree.CommitID) (dropped, deleted []string, err error) {
	wt := w.worktree()
	trees := []worktree.TreeID{wt.Upstream().Tree}
	commits := []worktree.CommitID{wt.Head}
	if head != wt.Head {
		commits = append(commits, w.Checkout().GivenTip(wt.TargetRef()))
	}
	for _, commit := range commits {
		if commit != "" && commit != wt.Upstream().Commit && commit != wt.FirstHead().Commit {
			trees = append(trees, worktree.TreeID(commit+"^{tree}"))
		}
	}
	for i, tree := range trees {
		files, err := w.Checkout().MissingFromIndex(ctx, tree)
		if err != nil && i == 0 { // the user's git gc may have taken one of the others
			return nil, nil, err
		}
		if dropped = append(dropped, w.Checkout().OnDisk(files)...); i == 0 {
			deleted = without(files, dropped)
		}
	}
	return sortedUnion(dropped), deleted, ctx.Err()
}

// removedByGit returns the ignored files that are gone from the folder, but not by the agent's wish: a rebase or a
// checkout deletes a file when it passes the commit that stopped tracking it.
func (w Workspace) removedByGit(ctx context.Context, head worktree.CommitID, deleted []string) []string {
	wt, checkout := w.worktree(), w.Checkout()
	earlier := wt.UntrackedFiles()
	gone := without(earlier, checkout.OnDisk(earlier))
	if deleted = without(deleted, earlier); len(deleted) > 0 && head != wt.Head {
		moves, _ := checkout.HeadMoves(ctx)
		if slices.ContainsFunc(moves, func(move worktree.HeadMove) bool {
			return move.Action == "checkout" || strings.HasSuffix(move.Action, "(start)")
		}) {
			gone = append(gone, deleted...)
		}
	}
	ignored, err := checkout.WouldIgnore(ctx, gone)
	if err != nil { // as for a path that now leads through a link
		return worktree.Intersect(gone, earlier)
	}
	return ignored
}

// untrackedOnPurpose returns the files of a snapshot that were untracked before and still are, and those of dropped
// that are now ignored or were plainly meant to be untracked.
func (w Workspace) untrackedOnPurpose(ctx context.Context, found snapshot.Snapshot, dropped []string) ([]string, error) {
	unindexed, err := w.Checkout().NotIndexed(ctx, found.Tree)
	if err != nil {
		return nil, err
	}
	still := worktree.Intersect(w.worktree().UntrackedFiles(), unindexed)
	if dropped = worktree.Intersect(dropped, unindexed); len(worktree.Intersect(dropped, still)) == len(dropped) {
		return still, nil
	}
	ignored, err := w.Checkout().Ignored(ctx, dropped)
	if err != nil || len(ignored) == len(dropped) {
		return sortedUnion(still, ignored), err
	}
	meant, err := w.untrackedWithoutRule(ctx, found, dropped)
	return sortedUnion(still, ignored, meant), err
}

// untrackedWithoutRule passes over the other ways in which a file leaves the index: a reset behind the commit that
// added it, an index that was emptied, and a new file in the place of one that was moved or removed.
func (w Workspace) untrackedWithoutRule(ctx context.Context, found snapshot.Snapshot, dropped []string) ([]string, error) {
	wt := w.worktree()
	if found.Head == "" || wt.Origin.Commit == "" {
		return nil, nil
	}
	if onOrigin, err := w.repo.Contains(ctx, found.Head, wt.Origin.Commit); err != nil || !onOrigin {
		return nil, err
	}
	if emptied, err := w.Checkout().TracksNothing(ctx); err != nil || emptied {
		return nil, err
	}
	for _, tree := range slices.Compact([]worktree.TreeID{wt.Origin.Tree, wt.FirstHead().Tree}) {
		trackedAtFirst, err := w.Checkout().NotIndexed(ctx, tree)
		if err != nil {
			return nil, err
		}
		dropped = worktree.Intersect(dropped, trackedAtFirst)
	}
	changed, err := w.repo.ChangedPaths(ctx, wt.PendingBase.Tree, found.Tree)
	return without(dropped, changed), err
}

// keepUntracked is leaveOutUntracked for a capture. It pins the files' content.
func (w Workspace) keepUntracked(ctx context.Context, found *snapshot.Snapshot) (u state.Untracking, err error) {
	onDisk := found.Tree
	if u.WholeIndex, err = w.leaveOutUntracked(ctx, found); err != nil || len(found.Untracked) == 0 {
		return u, err
	}
	if u.Untracked, u.Copies = task.Paths(found.Untracked), w.worktree().Copies; u.Copies.Tree != onDisk {
		u.Copies, err = w.commitAndPin(ctx, onDisk, "the task's files, with those that it stopped tracking")
	}
	return u, err
}

// folderTree returns the files that the folder holds: the work, and those that the agent stopped tracking.
func (w Workspace) folderTree(ctx context.Context) (worktree.TreeID, error) {
	wt := w.worktree()
	if wt.Copies.Tree == "" {
		return wt.Work.Tree, nil
	}
	return w.repo.TakePaths(ctx, worktree.TakeRequest{Into: wt.Work.Tree, From: wt.Copies.Tree, Paths: wt.UntrackedFiles()})
}

// setHead resets the worktree's HEAD and index, but for the files that the agent stopped tracking.
func (w Workspace) setHead(ctx context.Context, head worktree.CommitID) error {
	if err := w.Checkout().SetHead(ctx, head); err != nil {
		return err
	}
	return w.Checkout().Untrack(ctx, w.worktree().UntrackedFiles())
}

// BaseForUntracked returns the base with which to merge the task's change, from Base to Theirs, with Ours. With it,
// an edit in Ours to a file that the task stopped tracking is no conflict, since that file stays on disk.
func (w Workspace) BaseForUntracked(
	ctx context.Context, trees worktree.ThreeWay, untracked []string,
) (worktree.TreeID, error) {
	if len(untracked) == 0 {
		return trees.Base, nil
	}
	changed, err := w.repo.ChangedPaths(ctx, trees.Base, trees.Theirs)
	if err != nil {
		return "", err
	}
	return w.repo.TakePaths(ctx,
		worktree.TakeRequest{Into: trees.Base, From: trees.Ours, Paths: worktree.Intersect(untracked, changed)})
}

// mergeIntoWork merges into the work the change from the pending base to another, as a sync does.
func (w Workspace) mergeIntoWork(ctx context.Context, base worktree.TreeID) (worktree.TreeID, []string, error) {
	wt := w.worktree()
	from, err := w.BaseForUntracked(ctx,
		worktree.ThreeWay{Base: wt.PendingBase.Tree, Ours: base, Theirs: wt.Work.Tree}, wt.UntrackedFiles())
	if err != nil {
		return "", nil, err
	}
	if from, err = w.baseWithInherited(ctx, from, base); err != nil {
		return "", nil, err
	}
	return w.repo.Merge(ctx, worktree.ThreeWay{Base: from, Ours: wt.Work.Tree, Theirs: base})
}
