package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// GC frees the worktrees of finished tasks, whose work stays under their refs, and deletes the
// tasks that have expired.
func (c Cleaner) GC(ctx context.Context, req task.GCRequest) (_ *task.GC, err error) {
	var projects []string
	if !req.All {
		if projects, err = c.Finder.Projects(ctx, req.Cwd); err != nil {
			return nil, err
		}
	}
	tasks, err := c.Store.List(projects...)
	if err != nil {
		return nil, err
	}
	reply := &task.GC{DryRun: req.DryRun, Tasks: []task.Collected{}, Pools: []task.Pool{}}
	repos := map[string]worktree.Repo{}
	if p, err := project.At(ctx, c.Store, req.Cwd); err == nil {
		repos[p.Checkout.CommonDir] = p.Checkout
	}
	for listed := range tasks {
		if t, err := c.Store.Get(listed.ID); err == nil && t.Worktree != nil && c.Store.Config.Permits(t.Cwd) {
			repos[t.Project()] = *t.Repo
		}
	}
	// The pools go first, so that no worktree is freed only to be recycled.
	c.drainPools(reply, repos)
	for listed := range tasks {
		entry := task.Collected{TaskID: listed.ID, Action: task.GCKept, Notes: []string{}}
		switch err := c.collect(ctx, &entry, req.DryRun); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, store.ErrNotFound):
			continue
		case err != nil:
			entry.Action, entry.FreedBytes, entry.Notes = task.GCKept, 0, append(entry.Notes, err.Error())
		}
		if entry.Bytes > 0 || entry.Action != task.GCKept || len(entry.Notes) > 0 {
			reply.Tasks = append(reply.Tasks, entry)
			reply.FreedBytes += entry.FreedBytes
		}
	}
	if req.DryRun {
		return reply, nil
	}
	c.Store.SweepScratch()
	c.tidyArchives(ctx)
	return reply, c.Store.CompactIndex(ctx)
}

func (c Cleaner) drainPools(reply *task.GC, repos map[string]worktree.Repo) {
	for _, name := range slices.Sorted(maps.Keys(repos)) {
		pool := c.Store.Pool(repos[name])
		if spares, bytes := pool.Usage(); bytes > 0 {
			reply.Pools = append(reply.Pools, task.Pool{Repository: name, Spares: spares, Bytes: bytes})
			reply.FreedBytes += bytes
		}
		if !reply.DryRun {
			pool.Drain()
		}
	}
}

// collect deletes one task or frees its worktree, and says so in entry.
func (c Cleaner) collect(ctx context.Context, entry *task.Collected, dryRun bool) error {
	t, err := supervisor.Current(ctx, c.Store, entry.TaskID)
	if err != nil {
		return err
	}
	if !c.Store.Config.Permits(t.Cwd) {
		return store.ErrNotFound
	}
	entry.Name, entry.Review = t.Name, t.Review()
	if t.Worktree != nil {
		entry.Bytes = worktree.SizeOf(t.Worktree.Path, -1)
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
		stored, deleted := worktree.SizeOf(c.Store.Dir(t.ID), -1), dryRun
		if !dryRun {
			if deleted, err = c.delete(ctx, space); err != nil {
				return err
			}
		}
		if deleted {
			entry.Action, entry.FreedBytes = task.GCExpired, entry.Bytes+stored
			if store.CheckRepo(t) == nil && hasDroppedLanding(ctx, t) {
				entry.Notes = append(entry.Notes, "no branch is known to have its work, so that stays at "+space.WorkRef())
			}
			return nil
		}
	}
	if t.Worktree == nil {
		return nil
	}
	return free(ctx, space, entry, dryRun)
}

// lockIfIdle does not wait for a merge, whose check may take long.
func (c Cleaner) lockIfIdle(ctx context.Context, id string) (_ *state.Task, unlock func(), err error) {
	brief, stop := context.WithTimeoutCause(ctx, time.Second, errors.New("it is being merged, or is otherwise in use"))
	defer stop()
	t, unlock, err := supervisor.Lock(brief, c.Store, id)
	if err != nil {
		return nil, nil, cmp.Or(context.Cause(brief), err)
	}
	return t, unlock, nil
}

// free removes a task's worktree, and records a landing if the user has merged its work by hand.
func free(ctx context.Context, space workspace.Workspace, entry *task.Collected, dryRun bool) error {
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
		entry.Action, entry.FreedBytes = task.GCFreed, max(0, entry.Bytes-space.SizeToKeep(work))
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
	if dryRun {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	if err := space.RemoveCheckWorktree(ctx); err != nil || !onDisk && found == nil {
		return err
	}
	space.Warn = workspace.AppendTo(&entry.Notes)
	if err := space.Remove(ctx); err != nil {
		return err
	}
	defer func() { entry.Review = space.Task().Review() }()
	if saved := space.Task().Worktree.Work; found != nil && saved.Tree == work.Tree {
		found.BaseAfter = saved
		if err := space.PinLanding(ctx, *found); err != nil {
			return err
		}
		if err := space.Update(func(t *state.Task) error { return t.Land(*found) }); err != nil {
			return err
		}
	}
	return space.Pin(ctx)
}
