package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/worktree/snapshot"
)

// Open readies the folder for a turn, and notes how the turn finds it.
func (w Workspace) Open(ctx context.Context) (warnings []string, err error) {
	if w.record.Worktree == nil {
		return w.openInPlace(ctx)
	}
	if warnings, err = w.Restore(ctx); err != nil {
		return warnings, err
	}
	w.record.Turn().Before = w.record.Worktree.Work
	return warnings, errors.Join(os.MkdirAll(w.record.WorkDir(), 0o777), w.Pin(ctx))
}

func (w Workspace) openInPlace(ctx context.Context) ([]string, error) {
	files, err := checkoutFiles(ctx, w.store, w.repo)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	if _, err := files.SaveBaseline(ctx, w.baselineDir()); err != nil {
		return nil, err
	}
	if w.record.Turn().Before, err = w.repo.InternalCommit(ctx, files.Tree, w.record.ID+": before the turn", files.Head); err != nil {
		return nil, err
	}
	var warnings []string
	if files.Ignores(w.record.Subdir) {
		warnings = append(warnings, "git ignores cwd, so changes there are not in files_touched or the diff")
	}
	return warnings, w.Pin(ctx)
}

// Close pins and audits what the turn left. No agent may be running.
func (w Workspace) Close(ctx context.Context) (Findings, error) {
	closeFolder := w.closeInPlace
	if w.record.Worktree != nil {
		closeFolder = w.closeWorktree
	}
	snap, err := closeFolder(ctx)
	if err == nil {
		err = w.Pin(ctx)
	}
	if err != nil {
		return Findings{}, err
	}
	base, err := w.PendingBase(ctx, snap.Tree)
	if err != nil {
		return Findings{}, err
	}
	return w.Audit(ctx, base, snap)
}

func (w Workspace) closeWorktree(ctx context.Context) (snapshot.Snapshot, error) {
	wt := w.record.Worktree
	relinkErr := w.Checkout().Relink(ctx, wt.Head)
	snap, err := w.captureWorktree(ctx)
	if err == nil {
		w.record.Turn().After = wt.Work
	}
	if relinkErr != nil {
		snap.ReadErrors = append(snap.ReadErrors, "the worktree's link to the repository is broken: "+relinkErr.Error())
	}
	return snap, err
}

func (w Workspace) closeInPlace(ctx context.Context) (snapshot.Snapshot, error) {
	if !w.repo.Exists() {
		return snapshot.Snapshot{}, fmt.Errorf("%s is no longer a git checkout", w.repo.Root)
	}
	unlock, err := landing.LockToRead(ctx, w.store, w.repo)
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	snap, err := w.checkpoint(ctx)
	unlock()
	if err != nil {
		return snap, err
	}
	turn := w.record.Turn()
	turn.After, err = w.repo.InternalCommit(ctx, snap.Tree, w.record.ID+": after the turn", turn.Before.Commit)
	return snap, err
}
