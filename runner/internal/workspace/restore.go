package workspace

import (
	"context"
	"errors"
	"fmt"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
	"github.com/coppice/coppice/worktree/snapshot"
)

// Restore makes sure that the worktree is on disk with the task's latest work,
// and saves the record.
func (w Workspace) Restore(ctx context.Context) (warnings []string, err error) {
	wt := w.record.Worktree
	if w.Present() {
		_, err := w.Capture(ctx)
		return nil, err
	}
	if exists(wt.Path) {
		if warnings, err = w.Remove(ctx); err != nil {
			return warnings, err
		}
	}
	// Until it is whole, the folder must not be mistaken for the task's work.
	wt.Ready = false
	if err := w.store.Save(w.record); err != nil {
		return warnings, err
	}
	checkout, bare, err := w.pool().Add(ctx, wt.Path, wt.Work)
	if err != nil {
		return warnings, fmt.Errorf("make the worktree: %w", err)
	}
	more, err := w.handOut(ctx, checkout, bare)
	warnings = append(warnings, more...)
	if err != nil {
		return warnings, errors.Join(err, w.dispose(context.WithoutCancel(ctx), checkout, nil))
	}
	wt.Ready, wt.HandedOut = true, true
	if err := w.store.Save(w.record); err != nil {
		return warnings, err
	}
	return warnings, w.putBack()
}

// putBack empties the attic into the worktree. Every capture calls it first, in
// case a restore was cut short.
func (w Workspace) putBack() error {
	wt := w.record.Worktree
	if len(wt.Kept) == 0 {
		return nil
	}
	if err := pool.RestoreKept(w.Checkout(), rawPaths(wt.Kept), w.attic()); err != nil {
		return err
	}
	wt.Kept = nil
	return w.store.Save(w.record)
}

// handOut furnishes a new checkout of the task's work, takes its baseline, and
// puts HEAD where the agent left it.
func (w Workspace) handOut(ctx context.Context, checkout worktree.Repo, bare *snapshot.Files) (warnings []string, err error) {
	wt := w.record.Worktree
	files, warnings, err := w.furnish(ctx, checkout, bare)
	if err != nil {
		return warnings, err
	}
	defer files.Close()
	switch {
	case files.Tree == wt.Work.Tree:
	case wt.HandedOut:
		// The work has what setup changed the first time, and the agent's edits to that.
		err = files.Apply(ctx, wt.Work.Tree)
	default:
		var base worktree.Point
		if base, err = w.repo.InternalCommit(ctx, files.Tree, "What setup changed", wt.Base.Commit); err == nil {
			wt.Base, wt.Pending, wt.Work, wt.Head = base, base, base, base.Commit
		}
	}
	if err != nil {
		return warnings, err
	}
	wt.Private, wt.Synced.Unwritten = storedPaths(files.Private), false
	if _, err := files.SaveBaseline(ctx, w.baselineDir()); err != nil {
		return warnings, err
	}
	if files.Head != wt.Head {
		if err := checkout.SetHead(ctx, wt.Head); err != nil {
			return warnings, err
		}
	}
	if !wt.HandedOut && !w.record.Turn().ReadOnly {
		warnings = append(warnings, w.missingEssentials(checkout)...)
	}
	warning, err := w.attachBranch(context.WithoutCancel(ctx), checkout)
	return append(warnings, warning...), err
}

// attachBranch comes last, so that a start that fails leaves no branch.
func (w Workspace) attachBranch(ctx context.Context, checkout worktree.Repo) (warnings []string, err error) {
	wt := w.record.Worktree
	if wt.Branch == "" {
		return nil, nil
	}
	if !wt.HandedOut {
		if wt.Carries() {
			warnings = append(warnings, fmt.Sprintf("%s starts with a commit of uncommitted work; do not push it before merge_task with the strategy branch has rewritten it", wt.Branch))
		}
		return warnings, checkout.Attach(ctx, worktree.AttachRequest{Branch: wt.Branch, CreateAt: wt.Head})
	}
	tip, err := w.repo.Tip(ctx, wt.Branch)
	if err != nil {
		return nil, err
	}
	holder, err := w.repo.CheckoutOf(ctx, wt.Branch)
	if err != nil || tip != wt.Head || holder.Root != "" {
		return []string{fmt.Sprintf("%s has moved on or is checked out elsewhere, so the worktree is on a detached HEAD", wt.Branch)}, err
	}
	return nil, checkout.Attach(ctx, worktree.AttachRequest{Branch: wt.Branch})
}

// Release takes the worktree off a branch that is about to be moved under it.
func (w Workspace) Release(ctx context.Context, branch string) error {
	checkout := w.Checkout()
	if !checkout.Exists() {
		return nil
	}
	if own, err := checkout.Branch(ctx); err != nil || own != branch {
		return err
	}
	return checkout.Detach(ctx, w.record.Worktree.Head)
}
