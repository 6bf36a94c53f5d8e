package workspace

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/mkdir"
	"github.com/coppice/coppice/worktree/snapshot"
)

// OpenTurn readies the folder for a turn, and records how the turn finds it.
func (w Workspace) OpenTurn(ctx context.Context) error {
	open := w.openWorktree
	if w.worktree() == nil {
		open = w.openInPlace
	}
	before, err := open(ctx)
	if err != nil {
		return err
	}
	return w.pinAndUpdate(context.WithoutCancel(ctx), func(t *state.Task) error {
		t.BeginWork(before)
		return nil
	})
}

func (w Workspace) openWorktree(ctx context.Context) (before worktree.Point, err error) {
	if err := w.Restore(ctx); err != nil {
		return before, err
	}
	if err := w.updateSetup(ctx); err != nil {
		return before, err
	}
	return w.worktree().Work, mkdir.All(w.Task().WorkDir(), 0o777)
}

func (w Workspace) openInPlace(ctx context.Context) (before worktree.Point, err error) {
	files, err := readCheckout(ctx, w.store, w.repo)
	if err != nil {
		return before, err
	}
	defer files.Close()
	if err := w.saveCopies(ctx, files); err != nil {
		return before, fmt.Errorf("copy the ignored files: %w", err)
	}
	if _, err := files.SaveBaseline(ctx, w.baselineDir()); err != nil {
		return before, err
	}
	if files.Ignores(w.Task().Subdir) {
		w.Warn("git ignores cwd, so changes there are not in files_touched or the diff")
	}
	return w.repo.InternalCommit(ctx, files.Tree, w.Task().ID+": before the turn", files.Head)
}

// CloseTurn records and audits what the turn left. No agent may be running.
func (w Workspace) CloseTurn(ctx context.Context) (Findings, error) {
	if err := w.leaveOutCheckOutput(ctx); err != nil { // the supervisor may have died during the check
		return Findings{}, err
	}
	closeFolder := w.closeWorktree
	if w.worktree() == nil {
		closeFolder = w.closeInPlace
	} else if w.Task().Turn().Before.Commit == "" || !w.worktree().Folder.Made() {
		closeFolder = w.Capture // the agent never had the folder, but earlier turns' work counts
		if w.Task().Turn().Lineage.Rewound {
			defer w.updateRefs(ctx) // the supervisor may have died just before it could
		}
	}
	found, err := closeFolder(ctx)
	if err != nil {
		return Findings{}, err
	}
	var doubts []string
	if w.worktree() == nil {
		if doubts, err = w.leaveOutPull(ctx, found); err != nil {
			return Findings{}, err
		}
	}
	base, err := w.PendingBase(ctx, found)
	if err != nil {
		return Findings{}, err
	}
	findings, err := w.Audit(ctx, base, found)
	findings.Doubts = doubts
	return findings, err
}

func (w Workspace) closeWorktree(ctx context.Context) (snapshot.Snapshot, error) {
	relinkErr := w.reconnectAfterTurn(ctx)
	found, read, err := w.readFolder(ctx)
	if err != nil {
		return found, err
	}
	if relinkErr != nil {
		found.ReadErrors = append(found.ReadErrors, "the worktree's link to the repository is broken: "+relinkErr.Error())
	}
	var rebased worktree.Point
	if base := read.position.PendingBase.Tree; base != w.worktree().PendingBase.Tree {
		tree, err := w.rebaseTurn(ctx, base)
		if err != nil {
			return found, err
		}
		if rebased, err = w.commitAndPin(ctx, tree, "before the turn, with what it took from elsewhere"); err != nil {
			return found, err
		}
	}
	err = w.pinAndUpdate(ctx, func(t *state.Task) error {
		t.Turn().After, t.Turn().Rebased = read.Work, rebased
		if err := read.record(t); err != nil {
			return err
		}
		t.Turn().Lineage.End = t.Worktree.Checkpoint()
		return nil
	})
	if err != nil {
		return found, err
	}
	w.updateRefs(ctx)
	return found, nil
}

// updateRefs has the task's ref and branch in the user's repository follow the record.
func (w Workspace) updateRefs(ctx context.Context) {
	w.updateWorkRef(ctx)
	w.updateBranch(ctx)
}

// reconnectAfterTurn is reconnect for a folder whose .git file the agent may have deleted, if not the whole folder.
func (w Workspace) reconnectAfterTurn(ctx context.Context) error {
	if !exists(w.worktree().Path) {
		return nil
	}
	return w.reconnect(ctx)
}

func (w Workspace) closeInPlace(ctx context.Context) (found snapshot.Snapshot, err error) {
	if !w.repo.Exists() {
		return found, fmt.Errorf("%s is no longer a git checkout", w.repo.Root)
	}
	unlock, err := landing.LockToRead(ctx, w.store, w.repo)
	if err != nil {
		return found, err
	}
	var after worktree.Point
	found, err = w.checkpointWith(ctx, func(found snapshot.Snapshot) (err error) {
		after, err = w.commitAndPin(ctx, found.Tree, "after the turn", w.Task().Turn().Before.Commit)
		return err
	})
	if unlock(); err != nil {
		return found, err
	}
	return found, w.pinAndUpdate(ctx, func(t *state.Task) error {
		t.Turn().After = after
		return nil
	})
}
