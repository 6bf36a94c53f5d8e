package cleanup

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"slices"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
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
