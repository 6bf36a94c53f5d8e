package workspace

import (
	"cmp"
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// maxUntracked bounds a list that only a warning shows, in case the agent empties its index.
const maxUntracked = 200

// Peek returns the task's work as it is now, and stores nothing. It is safe
// while the agent runs.
func (w Workspace) Peek(ctx context.Context) (snapshot.Snapshot, error) {
	turn := w.record.Turn()
	if w.record.Worktree == nil && (w.record.Finished() || turn.Before.Tree == "") {
		return snapshot.Snapshot{Tree: turn.After.Tree}, nil
	}
	if wt := w.record.Worktree; wt != nil && (!w.Present() || wt.Synced.Unwritten) {
		return w.pinned(), nil
	}
	baseline, err := w.baseline()
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	return baseline.Snapshot(ctx)
}

// pinned is the work of a worktree task that has no folder.
func (w Workspace) pinned() snapshot.Snapshot {
	wt := w.record.Worktree
	return snapshot.Snapshot{Tree: wt.Work.Tree, Head: wt.Head, DirtyRepos: rawPaths(wt.Loose), OutsideTree: rawPaths(wt.Loose)}
}

// Capture pins what is in a task's worktree now, such as a person's edits after
// the run. Without a folder, it returns what was pinned before.
func (w Workspace) Capture(ctx context.Context) (snapshot.Snapshot, error) {
	if !w.Present() {
		return w.pinned(), nil
	}
	if err := w.putBack(); err != nil {
		return snapshot.Snapshot{}, err
	}
	was := w.record.Worktree.Work
	snap, err := w.captureWorktree(ctx)
	if err != nil {
		return snap, err
	}
	if w.record.Review != task.Discarded && w.record.Worktree.HasWork() {
		w.record.Review = task.Pending
	}
	if w.record.Worktree.Work == was {
		return snap, nil
	}
	return snap, w.Pin(ctx)
}

func (w Workspace) captureWorktree(ctx context.Context) (snapshot.Snapshot, error) {
	wt := w.record.Worktree
	if err := w.finishSync(ctx); err != nil {
		return snapshot.Snapshot{}, err
	}
	snap, err := w.checkpoint(ctx)
	if err != nil {
		return snap, err
	}
	head := cmp.Or(snap.Head, wt.Head)
	changed := snap.Tree != wt.Work.Tree || head != wt.Head
	// A restore brings back the files of a half-done rebase without git's state, so
	// only an edit or a turn can clear this. A broken index is among the doubts.
	if changed || !w.record.Finished() {
		wt.Halted, _ = w.Checkout().OperationInProgress(ctx)
		wt.Untracked = storedPaths(w.untracked(ctx))
	}
	if changed {
		// The last snapshot is a parent too, so that no state that was once saved
		// can be collected.
		work, err := w.repo.InternalCommit(ctx, snap.Tree, w.record.ID+": the task's files", head, wt.Work.Commit)
		if err != nil {
			return snap, err
		}
		wt.Work, wt.Head = work, head
	}
	wt.Loose = storedPaths(snap.DirtyRepos)
	if snap.Head == "" {
		return snap, nil
	}
	return snap, w.pinLeftBehind(ctx)
}

// untracked lists what the agent has taken out of git, and the user had not.
func (w Workspace) untracked(ctx context.Context) []string {
	wt := w.record.Worktree
	tip := wt.Upstream().Tree
	files, _ := w.Checkout().NoLongerTracked(ctx, tip)
	if len(files) == 0 {
		return nil
	}
	uncommitted, _ := w.repo.Changes(ctx, tip, wt.Pending.Tree)
	byUser := map[string]bool{}
	for _, change := range uncommitted {
		byUser[change.Path] = change.Status == 'D'
	}
	files = slices.DeleteFunc(files, func(file string) bool { return byUser[file] })
	return files[:min(len(files), maxUntracked)]
}

func (w Workspace) pinLeftBehind(ctx context.Context) error {
	wt := w.record.Worktree
	left, err := w.Checkout().OrphanedCommits(ctx, w.record.ID, wt.Work.Commit)
	if len(left) == 0 {
		return err
	}
	pins := map[string]worktree.CommitID{}
	for _, commit := range left {
		pins[leftPin+string(commit[:12])] = commit
	}
	wt.Left = append(wt.Left, left...)
	return w.repo.Pin(ctx, w.record.ID, pins)
}

// Caveats says what work of the task's the diff does not show.
func (w Workspace) Caveats() (caveats []string) {
	wt, result := w.record.Worktree, w.record.Turn().Result
	if result != nil && result.Audit == nil && w.record.Turn().Before.Commit != "" && !w.Present() {
		caveats = append(caveats, "the last turn could not be audited, so its changes may be missing")
	}
	if wt == nil {
		return caveats
	}
	if wt.Halted != "" {
		caveats = append(caveats, "the worktree was left in the middle of a "+wt.Halted)
	}
	if len(wt.Untracked) > 0 {
		caveats = append(caveats, "the agent stopped tracking files that are now ignored, which no merge carries over; run git rm --cached on them yourself: "+text.Some(rawPaths(wt.Untracked)))
	}
	if len(wt.Left) > 0 {
		caveats = append(caveats, "the agent moved off commits of its own, which are in no diff or merge; they are kept as "+w.ref(leftPin+"*"))
	}
	if wt.Ready && w.record.Finished() && exists(wt.Path) && !w.Present() {
		caveats = append(caveats, "the worktree has lost its link to the repository, so this is its last snapshot, without any later edits")
	}
	return caveats
}

func (w Workspace) checkpoint(ctx context.Context) (snapshot.Snapshot, error) {
	baseline, err := w.baseline()
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	return baseline.Checkpoint(ctx)
}
