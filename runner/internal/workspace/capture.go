package workspace

import (
	"cmp"
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Peek returns the task's work as it is now, and stores nothing. It is safe
// while the agent runs.
func (w Workspace) Peek(ctx context.Context) (worktree.Snapshot, error) {
	turn := w.record.Turn()
	if w.record.Worktree == nil && (w.record.Finished() || turn.Before.Tree == "") {
		return worktree.Snapshot{Tree: turn.After.Tree}, nil
	}
	if w.record.Worktree != nil && !w.Present() {
		return w.pinned(), nil
	}
	baseline, err := w.checkout().OpenBaseline(w.baselineDir())
	if err != nil {
		return worktree.Snapshot{}, err
	}
	return baseline.Snapshot(ctx)
}

// pinned is the work of a worktree task that has no folder.
func (w Workspace) pinned() worktree.Snapshot {
	wt := w.record.Worktree
	return worktree.Snapshot{Tree: wt.Work.Tree, Head: wt.Head, Repos: rawPaths(wt.Repos), Beyond: rawPaths(wt.Repos)}
}

// Capture pins what is in a task's worktree now, such as a person's edits after
// the run. Without a folder, it returns what was pinned before.
func (w Workspace) Capture(ctx context.Context) (worktree.Snapshot, error) {
	if !w.Present() {
		return w.pinned(), nil
	}
	was := w.record.Worktree.Work
	snapshot, err := w.captureWorktree(ctx)
	if err != nil {
		return snapshot, err
	}
	if w.record.Review != task.Discarded && (snapshot.Tree != w.record.Worktree.Pending.Tree || len(snapshot.Repos) > 0) {
		w.record.Review = task.Pending
	}
	if w.record.Worktree.Work == was {
		return snapshot, nil
	}
	return snapshot, w.Pin(ctx)
}

func (w Workspace) captureWorktree(ctx context.Context) (worktree.Snapshot, error) {
	wt := w.record.Worktree
	snapshot, err := w.checkpoint(ctx)
	if err != nil {
		return snapshot, err
	}
	head := cmp.Or(snapshot.Head, wt.Head)
	if snapshot.Tree != wt.Work.Tree || head != wt.Head {
		// The last snapshot is a parent too, so that no state that was once saved
		// can be collected.
		parents := []string{head, wt.Work.Commit}
		if head == wt.Work.Commit {
			parents = parents[:1]
		}
		work, err := w.repo.Record(ctx, snapshot.Tree, w.record.ID+": the task's files", parents...)
		if err != nil {
			return snapshot, err
		}
		wt.Work, wt.Head = work, head
	}
	wt.Repos = storedPaths(snapshot.Repos)
	return snapshot, nil
}

func (w Workspace) checkpoint(ctx context.Context) (worktree.Snapshot, error) {
	baseline, err := w.checkout().OpenBaseline(w.baselineDir())
	if err != nil {
		return worktree.Snapshot{}, err
	}
	return baseline.Checkpoint(ctx)
}

// Close pins and audits what the turn left. No agent may be running.
func (w Workspace) Close(ctx context.Context) (Findings, error) {
	turn, wt := w.record.Turn(), w.record.Worktree
	closeFolder, base := w.closeInPlace, turn.Before
	if wt != nil {
		closeFolder, base = w.closeWorktree, wt.Pending
	}
	snapshot, err := closeFolder(ctx)
	if err == nil {
		err = w.Pin(ctx)
	}
	if err != nil {
		return Findings{}, err
	}
	return w.Audit(ctx, base.Tree, snapshot)
}

func (w Workspace) closeWorktree(ctx context.Context) (worktree.Snapshot, error) {
	wt := w.record.Worktree
	relinkErr := w.checkout().Relink(ctx, wt.Head)
	snapshot, err := w.captureWorktree(ctx)
	if err == nil {
		w.record.Turn().After = wt.Work
	}
	if relinkErr != nil {
		snapshot.Doubts = append(snapshot.Doubts, "the worktree's link to the repository is broken: "+relinkErr.Error())
	}
	return snapshot, err
}

func (w Workspace) closeInPlace(ctx context.Context) (worktree.Snapshot, error) {
	if !w.repo.Exists() {
		return worktree.Snapshot{}, fmt.Errorf("%s is no longer a git checkout", w.repo.Root)
	}
	unlock, err := landing.LockToRead(ctx, w.store, w.repo)
	if err != nil {
		return worktree.Snapshot{}, err
	}
	snapshot, err := w.checkpoint(ctx)
	unlock()
	if err != nil {
		return snapshot, err
	}
	turn := w.record.Turn()
	turn.After, err = w.repo.Record(ctx, snapshot.Tree, w.record.ID+": after the turn", turn.Before.Commit)
	return snapshot, err
}
