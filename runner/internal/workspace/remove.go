package workspace

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
	"github.com/coppice/coppice/worktree/snapshot"
)

// Remove is RemoveQuietly, and then warns of what was kept.
func (w Workspace) Remove(ctx context.Context) error {
	if err := w.RemoveQuietly(ctx); err != nil {
		return err
	}
	w.Warn(w.KeptNotes()...)
	return nil
}

// RemoveQuietly frees the task's worktree, and is the only code that does. Its files are captured and seen to be
// saved first, and the work that git does not hold moves to the state folder. If any of that fails, it stays.
func (w Workspace) RemoveQuietly(ctx context.Context) error {
	if err := w.checkVacant(); err != nil {
		return fmt.Errorf("the worktree stays: %w", err)
	}
	wt, removal := w.worktree(), pool.Removal{Worktree: w.Checkout(), KeepDir: w.keptDir()}
	var plan KeepPlan
	if !w.Present() {
		if err := w.saveAbandonedRefs(ctx); err != nil {
			return fmt.Errorf("the worktree's branches could not be saved: %w", err)
		}
	}
	switch {
	case !MayExist(wt.Path):
	case wt.Folder.Made():
		var err error
		caches := w.caches(ctx)
		if plan, err = w.save(ctx, caches); err != nil {
			return fmt.Errorf("the worktree stays, because its work could not be saved: %w", err)
		}
		if removal.Keep = plan.Paths; !w.Task().WasConfined() {
			removal.Caches = caches // a confined task's caches are not reused: a later task would run them unconfined
		}
	case wt.Folder == state.Absent || !exists(filepath.Join(wt.Path, ".git")):
		// Coppice did not make this: perhaps an editor saved a file that was still open.
		aside, err := w.setAside(wt.Path)
		if err != nil {
			return err
		}
		w.Warn("something had written to the worktree's path after it was removed; those files are now in " + aside)
	}
	if ctx.Err() != nil { // a cancel may have cut short the search for what to keep
		return context.Cause(ctx)
	}
	if err := w.dispose(context.WithoutCancel(ctx), removal); err != nil {
		return fmt.Errorf("remove the worktree: %w", err)
	}
	if len(plan.Rebuildable) > 0 {
		w.Warn("not kept with the task, since they can be built again: " + text.Some(plan.Rebuildable))
	}
	_ = worktree.RemoveAll(w.tempDir())
	return w.Update((*state.Task).RemoveFolder)
}

// dispose takes away a worktree whose work is safe.
func (w Workspace) dispose(ctx context.Context, removal pool.Removal) error {
	defer w.WakePool()
	if p, _ := project.Load(w.store, w.repo); p.Teardown != "" {
		// Teardown may need the files that are to be kept, and may also delete them.
		if err := removal.CopyKept(); err != nil {
			return err
		}
	}
	w.tearDown(ctx, removal.Worktree)
	return w.pool().Remove(ctx, removal)
}

// save pins the worktree's files, and records and returns what must move out of it.
func (w Workspace) save(ctx context.Context, caches []string) (plan KeepPlan, err error) {
	pin := w.Capture
	if !w.Present() {
		pin = w.pinRemains
	}
	found, err := pin(ctx)
	if err != nil {
		return plan, err
	}
	if err := w.CheckReadable(found); err != nil {
		return plan, err
	}
	if err := w.confirmSaved(ctx); err != nil {
		return plan, err
	}
	if plan, err = w.planKeep(ctx, found, caches); err != nil {
		return plan, err
	}
	// The kept files that the record lists are back in the worktree. Any that are still here may have no other copy.
	if worktree.SizeOf(w.keptDir(), 0) > 0 {
		aside, err := w.setAside(w.keptDir())
		if err != nil {
			return plan, err
		}
		w.Warn("files that an earlier removal had kept are now in " + aside)
	}
	if err := worktree.RemoveAll(w.keptDir()); err != nil {
		return plan, err
	}
	return plan, w.Update(plan.record)
}

// pinRemains saves a folder that something else has begun to delete. Its missing files are not the
// task's doing, so it does not become the task's work.
func (w Workspace) pinRemains(ctx context.Context) (found snapshot.Snapshot, err error) {
	if err := w.returnKeptFiles(); err != nil {
		return found, err
	}
	if found, err = w.checkpoint(ctx); err != nil || found.Tree == w.worktree().Work.Tree {
		return found, err
	}
	place, err := w.pinAside(ctx, found.Tree)
	w.Warn("the worktree was damaged from outside; what it held is on " + place)
	return found, err
}
