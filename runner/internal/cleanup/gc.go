package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
	"github.com/coppice/coppice/worktree/snapshot"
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
	for _, entry := range c.collectTasks(ctx, tasks, req) {
		if entry.Bytes > 0 || entry.Action != task.GCKept || len(entry.Notes)+len(entry.DroppedIgnored) > 0 {
			reply.Tasks = append(reply.Tasks, *entry)
			reply.FreedBytes += entry.FreedBytes
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if req.DryRun {
		return reply, nil
	}
	c.tidyArchives(ctx)
	if err := c.Store.CompactIndex(ctx); err != nil {
		slog.Info("the index keeps the lines of deleted tasks", "error", err) // readers skip them
	}
	return reply, nil
}

// collectTasks returns an entry for each task, which says what was done or why nothing was.
func (c Cleaner) collectTasks(
	ctx context.Context, tasks iter.Seq[store.Listed], req task.GCRequest,
) (entries []*task.Collected) {
	for listed := range tasks {
		entries = append(entries, &task.Collected{TaskID: listed.ID, Action: task.GCKept, Notes: []string{}})
	}
	full := !req.DryRun && c.makeRoom(ctx, entries)
	// On a full disk, a task that failed may succeed in the space that another has freed.
	tried, failed := len(entries), c.collectEach(ctx, entries, req)
	for full && len(failed) < tried {
		tried, failed = len(failed), c.collectEach(ctx, slices.Collect(maps.Keys(failed)), req)
	}
	for entry, err := range failed {
		entry.Notes = append(entry.Notes, err.Error())
	}
	return entries
}

// makeRoom deletes what takes no write to delete. If the disk is still full after the trash has gone, which it
// reports, that includes the reserve and the folders in worktrees that can be built again.
func (c Cleaner) makeRoom(ctx context.Context, entries []*task.Collected) (full bool) {
	c.Store.SweepScratch()
	if !worktree.DiskIsFull(c.Store.Config.Home) {
		return false
	}
	for _, entry := range entries {
		if ctx.Err() != nil {
			break
		}
		if err := c.dropRebuildable(ctx, entry); err != nil {
			slog.Info("a worktree keeps its build folders for now", "task", entry.TaskID, "error", err)
		}
	}
	worktree.ReleaseReserve(c.Store.Config.Home)
	return true
}

func (c Cleaner) dropRebuildable(ctx context.Context, entry *task.Collected) error {
	if t, err := c.Store.Get(entry.TaskID); err != nil || !t.Finished() || !c.Store.Config.Permits(t.Cwd) {
		return err
	}
	t, unlock, err := c.lockIfIdle(ctx, entry.TaskID)
	if err != nil {
		return err
	}
	defer unlock()
	dropped, size, err := workspace.Of(c.Store, t).DropRebuildable(ctx)
	if len(dropped) > 0 {
		entry.Bytes, entry.FreedBytes = size, size
		entry.Notes = append(entry.Notes, "deleted first, since they can be built again: "+text.Some(dropped))
	}
	return err
}

// failures says why tasks could not be collected.
type failures map[*task.Collected]error

// collectEach collects each task, and returns those that it could not.
func (c Cleaner) collectEach(ctx context.Context, entries []*task.Collected, req task.GCRequest) failures {
	failed := failures{}
	for _, entry := range entries {
		if ctx.Err() != nil {
			return nil
		}
		tried := *entry
		switch err := c.collect(ctx, &tried, req); {
		case err == nil:
			*entry = tried
		case !errors.Is(err, store.ErrNotFound):
			entry.Name, entry.Review, entry.Bytes = tried.Name, tried.Review, tried.Bytes
			failed[entry] = err
		}
		if !req.DryRun {
			pool.EmptyTrash(c.Store.Config.Home)
		}
	}
	return failed
}

func (c Cleaner) drainPools(reply *task.GC, repos map[string]worktree.Repo) {
	for _, name := range slices.Sorted(maps.Keys(repos)) {
		repoPool := c.Store.Pool(repos[name])
		if spares, bytes := repoPool.Usage(); bytes > 0 {
			reply.Pools = append(reply.Pools, task.Pool{Repository: name, Spares: spares, Bytes: bytes})
			reply.FreedBytes += bytes
		}
		if !reply.DryRun {
			repoPool.Drain()
		}
	}
}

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
	if err := free(ctx, space, entry, req); err != nil {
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
func free(ctx context.Context, space workspace.Workspace, entry *task.Collected, req task.GCRequest) error {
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
		if err := forecast(ctx, space, work, entry, req); err != nil {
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

// forecast notes in entry what removing the worktree will free.
func forecast(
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
