package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// Peek returns the task's work as it is now, and stores nothing. It is safe while the agent runs.
func (w Workspace) Peek(ctx context.Context) (snapshot.Snapshot, error) {
	t := w.Task()
	if t.Worktree == nil && (t.Finished() || t.Turn().Before.Tree == "") {
		return snapshot.Snapshot{Tree: t.Turn().After.Tree}, nil
	}
	if t.Worktree != nil && (!w.Present() || t.Worktree.Folder == state.Syncing) {
		return w.lastCapture(), nil
	}
	if work, running := w.workUnderCheck(); running {
		return work, nil
	}
	baseline, err := snapshot.OpenBaseline(w.Checkout(), w.baselineDir())
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	found, err := baseline.Snapshot(ctx)
	if err == nil && t.Worktree != nil {
		_, err = w.leaveOutUntracked(ctx, &found)
	}
	return found, err
}

func (w Workspace) lastCapture() snapshot.Snapshot {
	wt := w.worktree()
	return snapshot.Snapshot{
		Tree: wt.Work.Tree, Head: wt.Head, DirtyRepos: rawPaths(wt.DirtyRepos), OutsideTree: rawPaths(wt.DirtyRepos),
		Untracked: wt.UntrackedFiles(),
	}
}

// Capture makes what is in the task's worktree now its work, with a person's edits after the run.
// Without a folder, it returns the last capture.
func (w Workspace) Capture(ctx context.Context) (snapshot.Snapshot, error) {
	if !w.Present() {
		return w.lastCapture(), nil
	}
	if err := w.reconnect(ctx); err != nil {
		return snapshot.Snapshot{}, fmt.Errorf("link the worktree to its repository: %w", err)
	}
	if err := w.returnKeptFiles(); err != nil {
		return snapshot.Snapshot{}, err
	}
	found, read, err := w.readFolder(ctx)
	if err := cmp.Or(err, context.Cause(ctx)); err != nil { // after a cancel, the reading may have gaps
		return found, err
	}
	committedByHand := !maps.Equal(read.Own.Refs, w.worktree().Own.Refs)
	if err := w.pinAndUpdate(ctx, read.record); err != nil {
		return found, err
	}
	w.updateWorkRef(ctx)
	if committedByHand {
		w.updateBranch(ctx)
	}
	return found, nil
}

// A reading is a capture, with the pending base that fits it.
type reading struct {
	state.Capture
	position state.BasePosition
	// ambiguous is as for MoveBase.
	ambiguous bool
}

func (r reading) record(t *state.Task) error {
	if err := t.MoveBase(r.position, r.ambiguous); err != nil {
		return err
	}
	return t.Capture(r.Capture)
}

// readFolder snapshots the worktree, and commits the snapshot if it differs from the last.
func (w Workspace) readFolder(ctx context.Context) (found snapshot.Snapshot, c reading, err error) {
	if err := w.writeSync(ctx); err != nil {
		return found, c, err
	}
	t, wt := w.Task(), w.worktree()
	c.Capture = wt.Capture
	_, err = w.checkpointWith(ctx, func(onDisk snapshot.Snapshot) (err error) {
		found = onDisk
		if c.Untracking, err = w.keepUntracked(ctx, &found); err != nil {
			return err
		}
		if c.Head = cmp.Or(found.Head, wt.Head); found.Tree == wt.Work.Tree && c.Head == wt.Head {
			return nil
		}
		c.Work, err = w.commitAndPin(ctx, found.Tree, "the task's files", c.Head, wt.Work.Commit)
		return err
	})
	if err != nil {
		return found, c, err
	}
	if c.position, c.BaseMoves, err = w.positionFor(ctx, found); err != nil {
		return found, c, fmt.Errorf("tell the task's commits from others: %w", err)
	}
	if c.Work.Tree == wt.Work.Tree {
		if c.ambiguous, err = w.growsWithBase(ctx, wt.PendingBase.Tree, c.position.PendingBase.Tree, c.Work.Tree); err != nil {
			return found, c, err
		}
	}
	c.DirtyRepos = task.Paths(sortedUnion(found.DirtyRepos))
	c.IgnoredOutput = len(found.Ignored)+len(found.Repos)+len(found.OutsideTree) > 0
	// A restore brings back the files of a half-done rebase without git's own state, so only an
	// edit or an editing turn can clear this. A broken index shows among the read errors.
	editing := t.Editing() && !t.Turn().Lineage.NoAgent
	if sameIndex := c.WholeIndex != "" && c.WholeIndex == wt.WholeIndex; c.Work != wt.Work || editing {
		operation := w.Checkout().OperationInProgress
		if sameIndex && wt.GitOperation == "" {
			operation = w.Checkout().NamedOperation
		}
		if c.GitOperation, _ = operation(ctx); c.GitOperation == "" && w.Checkout().Bisecting() {
			c.GitOperation = "bisect"
		}
	}
	err = w.readOwnRefs(ctx, &c.Capture, found.Head)
	return found, c, err
}

func (w Workspace) commitAndPin(
	ctx context.Context, tree worktree.TreeID, what string, parents ...worktree.CommitID,
) (worktree.Point, error) {
	id := w.Task().ID
	point, err := w.repo.InternalCommit(ctx, tree, id+": "+what, parents...)
	if err != nil {
		return point, err
	}
	return point, w.repo.Keep(ctx, worktree.KeepRequest{Owner: id, Commits: []worktree.CommitID{point.Commit}})
}

// Caveats says what work of the task's the diff does not show.
func (w Workspace) Caveats() (caveats []string) {
	t, wt := w.Task(), w.worktree()
	if t.LastEditTurn().Unaudited() && !w.Present() {
		caveats = append(caveats, "the last turn could not be audited, so its changes may be missing")
	}
	if wt == nil {
		return caveats
	}
	if wt.GitOperation != "" {
		caveats = append(caveats, "the worktree was left in the middle of a "+wt.GitOperation)
	}
	if wt.RestsOffTarget() {
		caveats = append(caveats, fmt.Sprintf("the agent took in commits, up to %.12s, that its target did not have; "+
			"they are not its work, so they are in no diff or merge", wt.Synced.Tip.Commit))
	}
	if aside := wt.NamesOutsideDiff(); len(aside) > 0 {
		caveats = append(caveats, "these have commits that are in no diff or merge, and stay in the task's worktree, "+
			"also after a restore: "+text.Some(aside))
	}
	if wt.Folder.Made() && t.Finished() && exists(wt.Path) && !w.Present() {
		caveats = append(caveats,
			"the worktree has lost its link to the repository, so this is its last snapshot, without any later edits")
	}
	return caveats
}

// checkpointAll snapshots the folder, and pins its tree.
func (w Workspace) checkpointAll(ctx context.Context) (snapshot.Snapshot, error) {
	return w.checkpointWith(ctx, func(found snapshot.Snapshot) error {
		_, err := w.commitAndPin(ctx, found.Tree, "a checkpoint")
		return err
	})
}

// checkpoint is checkpointAll for a worktree. Like the work, its tree lacks the files that the agent stopped tracking.
func (w Workspace) checkpoint(ctx context.Context) (snapshot.Snapshot, error) {
	found, err := w.checkpointAll(ctx)
	if err != nil {
		return found, err
	}
	found.Untracked = w.worktree().UntrackedFiles()
	found.Tree, err = w.repo.Without(ctx, found.Tree, found.Untracked)
	return found, err
}

// checkpointWith has pin save the snapshot. That fails if the user's git gc has just pruned an object which the
// snapshot found there, and then a second snapshot stores the object anew.
func (w Workspace) checkpointWith(ctx context.Context, pin func(snapshot.Snapshot) error) (snapshot.Snapshot, error) {
	baseline, err := snapshot.OpenBaseline(w.Checkout(), w.baselineDir())
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	if found, err := baseline.Checkpoint(ctx, pin); err == nil {
		return found, nil
	}
	return baseline.Checkpoint(ctx, pin)
}
