package cleanup

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// collect deletes one task or frees its worktree, and says so in entry.
func (c Cleaner) collect(ctx context.Context, entry *task.Collected, req task.GCRequest) error {
	t, err := supervisor.Current(ctx, c.Store, entry.TaskID)
	if err != nil {
		return err
	}
	if !c.Store.Config.Permits(t.Cwd) {
		return store.ErrNotFound
	}
	entry.Name, entry.Review = t.Name, t.Review()
	if t.Worktree != nil {
		entry.Bytes = entry.FreedBytes + worktree.SizeOf(t.Worktree.Path, -1) // with what makeRoom has taken
	} else if !c.expired(t) {
		return nil
	}
	t, unlock, err := c.lockIfIdle(ctx, entry.TaskID)
	if err != nil {
		return err
	}
	defer unlock()
	if !t.Finished() {
		return fmt.Errorf("it is still %s", t.Turn().Status())
	}
	space := workspace.Of(c.Store, t)
	if c.expired(t) {
		if err := c.expire(ctx, space, entry, req.DryRun); err != nil || entry.Action == task.GCExpired {
			return err
		}
	}
	if t.Worktree == nil {
		return nil
	}
	if err := freeWorktree(ctx, space, entry, req); err != nil {
		return err
	}
	if req.DropIgnored {
		if err := dropIgnored(space, entry, req.DryRun); err != nil {
			return err
		}
	}
	if entry.Action == task.GCFreed && !req.DryRun {
		entry.Notes = append(entry.Notes, space.KeptNotes()...)
	}
	return nil
}

// expire deletes an expired task, unless that turns out to hold work, and says so in entry.
func (c Cleaner) expire(ctx context.Context, space workspace.Workspace, entry *task.Collected, dryRun bool) error {
	t, hadFolder, try := space.Task(), space.Present(), c.delete
	if dryRun {
		try = wouldDelete
	}
	stored := worktree.SizeOf(c.Store.Dir(t.ID), -1)
	switch deleted, err := try(ctx, space); {
	case err != nil:
		return err
	case deleted:
		entry.Action, entry.FreedBytes = task.GCExpired, entry.Bytes+stored
		if store.CheckRepo(t) == nil && hasDroppedLanding(ctx, t) {
			entry.Notes = append(entry.Notes, "no branch is known to have its work, so that stays at "+space.WorkRef())
		}
	case hadFolder && !space.Present():
		_, kept := space.KeptIgnored()
		entry.Action, entry.FreedBytes = task.GCFreed, max(0, entry.Bytes-kept)
	}
	return nil
}

// freeWorktree removes a task's worktree, and records a landing if the user has merged its work by hand.
func freeWorktree(ctx context.Context, space workspace.Workspace, entry *task.Collected, req task.GCRequest) error {
	t := space.Task()
	if err := store.CheckRepo(t); err != nil {
		return err
	}
	work, err := space.Peek(ctx)
	if err != nil {
		return err
	}
	onDisk := workspace.MayExist(t.Worktree.Path)
	if onDisk {
		if err := estimateFreed(ctx, space, work, entry, req); err != nil {
			return err
		}
	}
	var found *state.Landing
	if t.Review() == task.Pending {
		var why string
		if found, why, err = landedByHand(ctx, t, work); err != nil {
			return err
		}
		if entry.Notes = append(entry.Notes, why); found != nil {
			entry.Review = task.Merged
		}
	}
	if req.DryRun {
		return nil
	}
	if err := space.RemoveCheckWorktree(ctx); err != nil || !onDisk && found == nil {
		return err
	}
	space.Warn = workspace.AppendTo(&entry.Notes)
	if err := space.RemoveQuietly(ctx); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	defer func() { entry.Review = space.Task().Review() }()
	if wt := space.Task().Worktree; found != nil && wt.Work.Tree == work.Tree && wt.PendingBase == found.BaseBefore {
		found.BaseAfter = wt.Work
		if err := space.PinLanding(ctx, *found); err != nil {
			return err
		}
		if err := space.Update(func(t *state.Task) error { return t.Land(*found) }); err != nil {
			return err
		}
	}
	return space.Pin(ctx)
}

// estimateFreed notes in entry what removing the worktree will free.
func estimateFreed(
	ctx context.Context, space workspace.Workspace, work snapshot.Snapshot, entry *task.Collected, req task.GCRequest,
) error {
	if err := space.CheckReadable(work); err != nil {
		return err
	}
	plan, err := space.PlanKeep(ctx, work)
	if err != nil {
		return err
	}
	if req.DropIgnored && req.DryRun { // a real run counts these once it has kept them
		entry.DroppedIgnored, plan.Paths = task.Paths(plan.Ignored), worktree.ApartFrom(plan.Paths, plan.Ignored)
	}
	entry.Action, entry.FreedBytes = task.GCFreed, max(0, entry.Bytes-space.SizeOf(plan.Paths))
	return nil
}

// dropIgnored deletes the ignored files that were kept from a task's worktree.
func dropIgnored(space workspace.Workspace, entry *task.Collected, dryRun bool) error {
	paths, size := space.KeptIgnored()
	if len(paths) == 0 || space.Present() {
		return nil
	}
	entry.DroppedIgnored, entry.FreedBytes = task.Paths(paths), entry.FreedBytes+size
	if dryRun {
		return nil
	}
	if err := space.DropIgnored(); err != nil {
		return err
	}
	entry.Review = space.Task().Review()
	return nil
}
