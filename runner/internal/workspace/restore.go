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
		_, err := w.Capture(ctx)
		return err
	}
	wt := w.worktree()
	if exists(wt.Path) {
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
	checkout, bare, err := w.pool().Add(ctx, wt.Path, wt.Work)
	if err != nil {
		return fmt.Errorf("make the worktree: %w", err)
	}
	if err := w.completeFolder(ctx, checkout, bare); err != nil {
		return errors.Join(err, w.dispose(context.WithoutCancel(ctx), pool.Removal{Worktree: checkout}))
	}
	return w.returnKeptFiles()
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

// completeFolder prepares a new checkout of the task's work, takes its baseline, and puts HEAD where
// the agent left it.
func (w Workspace) completeFolder(ctx context.Context, checkout worktree.Repo, files *snapshot.Files) error {
	wt := w.worktree()
	if files != nil {
		defer files.Close()
	}
	private, wrote, err := w.prepare(ctx, checkout)
	if err != nil {
		return err
	}
	if files == nil || wrote {
		if files, err = snapshot.ReadFiles(ctx, checkout, private...); err != nil {
			return err
		}
		defer files.Close()
	}
	base, head := wt.Base, wt.Head
	switch {
	case files.Tree == wt.Work.Tree:
	case wt.BaseFinal:
		// The work has what setup changed the first time, and the agent's edits to that.
		err = files.Apply(ctx, wt.Work.Tree)
	default:
		base, err = w.repo.InternalCommit(ctx, files.Tree, "What setup changed", wt.Base.Commit)
		head = base.Commit
	}
	if err != nil {
		return err
	}
	if _, err := files.SaveBaseline(ctx, w.baselineDir()); err != nil {
		return err
	}
	if files.Head != head {
		if err := checkout.SetHead(ctx, head); err != nil {
			return err
		}
	}
	if !wt.BaseFinal && !w.Task().Turn().ReadOnly {
		w.warnOfMissingEssentials(checkout)
	}
	// The branch comes last, so that a start that fails leaves none.
	ctx = context.WithoutCancel(ctx)
	if err := w.attachBranch(ctx, base, head); err != nil {
		return err
	}
	return w.pinAndUpdate(ctx, func(t *state.Task) error {
		return t.CompleteFolder(base, task.Paths(sortedUnion(files.Private)))
	})
}

func (w Workspace) attachBranch(ctx context.Context, base worktree.Point, head worktree.CommitID) error {
	wt := w.worktree()
	if wt.Branch == "" {
		return nil
	}
	if !wt.BaseFinal {
		if base.Tree != wt.Origin.Tree {
			w.Warn(wt.Branch + " starts with a commit of uncommitted work; " +
				"do not push it before a merge with the strategy branch has rewritten it")
		}
		return w.Checkout().Attach(ctx, worktree.AttachRequest{Branch: wt.Branch, CreateAt: head})
	}
	tip, err := w.repo.Tip(ctx, wt.Branch)
	if err != nil {
		return err
	}
	if elsewhere, err := w.repo.CheckoutOf(ctx, wt.Branch); err != nil || tip.Commit != head || elsewhere.Root != "" {
		w.Warn(wt.Branch + " has moved on or is checked out elsewhere, so the worktree is on a detached HEAD")
		return err
	}
	return w.Checkout().Attach(ctx, worktree.AttachRequest{Branch: wt.Branch})
}

// DetachFrom takes the worktree off a branch that is about to be moved, if it is on that.
func (w Workspace) DetachFrom(ctx context.Context, branch string) error {
	checkout := w.Checkout()
	if !checkout.Exists() {
		return nil
	}
	if own, err := checkout.Branch(ctx); err != nil || own != branch {
		return err
	}
	return checkout.Detach(ctx, w.worktree().Head)
}
