package workspace

import (
	"context"
	"errors"
	"fmt"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
	"github.com/coppice/coppice/worktree/snapshot"
)

// Restore makes sure that the worktree is on disk with the task's latest work.
func (w Workspace) Restore(ctx context.Context) error {
	if w.Present() {
		return w.refresh(ctx)
	}
	wt := w.worktree()
	if exists(wt.Path) || w.Checkout().HasPrivateDir() {
		if err := w.Remove(ctx); err != nil {
			return err
		}
	}
	err := w.Update(func(t *state.Task) error {
		if err := t.RemoveFolder(); err != nil { // something else may have deleted it
			return err
		}
		return t.BeginFolder()
	})
	if err != nil {
		return err
	}
	head, err := w.exportHead(ctx)
	if err != nil {
		return err
	}
	checkout, files, err := w.pool().Add(ctx, wt.Path, head)
	if err != nil {
		return fmt.Errorf("make the worktree: %w", err)
	}
	if err := w.completeFolder(ctx, head, files); err != nil {
		return errors.Join(err, w.dispose(context.WithoutCancel(ctx), pool.Removal{Worktree: checkout}))
	}
	return w.returnKeptFiles()
}

// refresh captures a folder that is there, and has its git follow the user's.
func (w Workspace) refresh(ctx context.Context) error {
	if _, err := w.Capture(ctx); err != nil {
		return err
	}
	if err := w.repo.ExportAny(ctx, w.worktree().Own.Tips()); err != nil {
		return err
	}
	return w.updatePrivateGit(ctx, worktree.OwnRefs{})
}

// exportHead returns the commit for a new folder to check out, which the user's repository then has.
func (w Workspace) exportHead(ctx context.Context) (worktree.Point, error) {
	wt := w.worktree()
	commit, err := w.export(ctx, wt.Head)
	if err != nil || commit == wt.FirstHead().Commit {
		return wt.FirstHead(), err
	}
	return w.repo.PointAt(ctx, commit)
}

// returnKeptFiles moves back into the worktree what Remove kept. Every capture calls it first, in
// case a restore was cut short.
func (w Workspace) returnKeptFiles() error {
	kept := rawPaths(w.worktree().Kept)
	if len(kept) == 0 {
		return nil
	}
	if err := pool.RestoreKept(w.Checkout(), kept, w.keptDir()); err != nil {
		return err
	}
	return w.Update((*state.Task).ReturnFiles)
}

// completeFolder turns a new checkout of head into the task's folder, and takes its baseline. It closes files, a
// snapshot of the checkout.
func (w Workspace) completeFolder(ctx context.Context, head worktree.Point, files *snapshot.Files) (err error) {
	wt, checkout := w.worktree(), w.Checkout()
	defer files.Close()
	tree, err := w.folderTree(ctx)
	if err != nil {
		return err
	}
	if err := w.fillFolder(ctx, head, files, tree); err != nil {
		return err
	}
	base, first := wt.Base, wt.FirstHead()
	switch {
	case files.Tree == tree:
	case wt.BaseFinal:
		// The work has what setup changed the first time, and the agent's edits to that.
		err = files.Overwrite(ctx, tree)
	default:
		base, first, err = w.commitSetup(ctx, head, files.Tree)
		head = first
	}
	if err != nil {
		return err
	}
	if _, err := files.SaveBaseline(ctx, w.baselineDir()); err != nil {
		return err
	}
	if files.Head != head.Commit || len(wt.Untracked) > 0 {
		if err := w.setHead(ctx, head.Commit); err != nil {
			return err
		}
	}
	if !wt.BaseFinal && !w.Task().Turn().ReadOnly {
		w.warnOfMissingEssentials(checkout)
	}
	// The branch comes last, so that a start that fails leaves none.
	ctx = context.WithoutCancel(ctx)
	if err := w.attachBranch(ctx, head.Commit); err != nil {
		return err
	}
	return w.pinAndUpdate(ctx, func(t *state.Task) error {
		if t.Worktree.BaseHead = first; len(wt.Untracked) == 0 {
			t.Worktree.WholeIndex = checkout.IndexStamp()
		}
		err := t.CompleteFolder(base, task.Paths(sortedUnion(files.Private)))
		t.Worktree.Head = head.Commit
		return err
	})
}

// fillFolder gives a checkout of head the task's refs, the files of tree, and then what it needs to run.
func (w Workspace) fillFolder(ctx context.Context, head worktree.Point, files *snapshot.Files, tree worktree.TreeID) error {
	wt := w.worktree()
	if wt.PendingBase.Tree != wt.Upstream().Tree {
		if err := w.updatePrivateGit(ctx, worktree.OwnRefs{}); err != nil { // to keep carried credentials from git add
			return err
		}
	}
	if err := w.giveRefs(ctx, wt.Own); err != nil {
		return err
	}
	if head.Tree != tree {
		if err := files.Overwrite(ctx, tree); err != nil {
			return err
		}
	}
	private, wrote, err := w.prepare(ctx, w.Checkout())
	if err != nil || !wrote {
		return err
	}
	return files.Refresh(ctx, private...)
}

// commitSetup returns a base with what setup changed, and a HEAD with its changes to tracked files.
func (w Workspace) commitSetup(
	ctx context.Context, was worktree.Point, tree worktree.TreeID,
) (base, head worktree.Point, err error) {
	const message = "What setup changed"
	untracked, err := w.repo.Added(ctx, was.Tree, tree)
	if err != nil {
		return base, head, err
	}
	tracked, err := w.repo.Without(ctx, tree, untracked)
	if err != nil {
		return base, head, err
	}
	if head, err = w.repo.CommitIfChanged(ctx, was, tracked, message); err != nil {
		return base, head, err
	}
	if head.Commit, err = w.export(ctx, head.Commit); err != nil {
		return base, head, err
	}
	base, err = w.repo.CommitIfChanged(ctx, head, tree, message)
	return base, head, err
}
