package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// GC frees the worktrees of finished tasks, whose work stays under their refs, and
// deletes the tasks that have expired.
func (r *Reviewer) GC(ctx context.Context, req task.GCRequest) (*task.GC, error) {
	var projects []string
	var err error
	if !req.All {
		if projects, err = r.Finder.Projects(ctx, req.Cwd); err != nil {
			return nil, err
		}
	}
	tasks, err := r.Store.Newest(projects...)
	if err != nil {
		return nil, err
	}
	reply := &task.GC{DryRun: req.DryRun, Tasks: []task.Collected{}, Pools: []task.Pool{}}
	repos := map[string]worktree.Repo{}
	if p, err := project.At(ctx, r.Store, req.Cwd); err == nil {
		repos[p.Checkout.CommonDir] = p.Checkout
	}
	for listed := range tasks {
		if record, err := r.Store.Load(listed.ID); err == nil && record.Worktree != nil && r.Store.Config.Permits(record.Cwd) {
			repos[record.Project()] = *record.Repo
		}
	}
	// The pools go first, so that no worktree is freed only to be recycled.
	r.drainPools(reply, repos)
	for listed := range tasks {
		c := task.Collected{TaskID: listed.ID, Action: task.GCKept, Notes: []string{}}
		switch err := r.collect(ctx, &c, req.DryRun); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, store.ErrNotFound):
			continue
		case err != nil:
			c.Action, c.FreedBytes, c.Notes = task.GCKept, 0, append(c.Notes, err.Error())
		}
		if c.Bytes > 0 || c.Action != task.GCKept || len(c.Notes) > 0 {
			reply.Tasks = append(reply.Tasks, c)
			reply.FreedBytes += c.FreedBytes
		}
	}
	if req.DryRun {
		return reply, nil
	}
	r.Store.SweepScratch()
	return reply, r.compactIndex(ctx)
}

func (r *Reviewer) drainPools(reply *task.GC, repos map[string]worktree.Repo) {
	for _, name := range slices.Sorted(maps.Keys(repos)) {
		pool := r.Store.Pool(repos[name])
		if spares, bytes := pool.Usage(); bytes > 0 {
			reply.Pools = append(reply.Pools, task.Pool{Repository: name, Spares: spares, Bytes: bytes})
			reply.FreedBytes += bytes
		}
		if !reply.DryRun {
			pool.Drain()
		}
	}
}

func (r *Reviewer) collect(ctx context.Context, c *task.Collected, dryRun bool) error {
	record, err := supervisor.Settle(ctx, r.Store, c.TaskID)
	if err != nil {
		return err
	} else if !r.Store.Config.Permits(record.Cwd) {
		return store.ErrNotFound
	}
	c.Name, c.Review = record.Name, record.Review
	if record.Worktree == nil && !r.expired(record) {
		return nil
	}
	if record.Worktree != nil {
		c.Bytes = worktree.SizeOf(record.Worktree.Path, -1)
	}
	brief, stop := context.WithTimeoutCause(ctx, time.Second, errors.New("it is being merged, or is otherwise in use"))
	defer stop()
	record, unlock, err := supervisor.Hold(brief, r.Store, c.TaskID)
	if err != nil {
		return cmp.Or(context.Cause(brief), err)
	}
	defer unlock()
	if !record.Finished() {
		return fmt.Errorf("it is still %s", record.Turn().Status)
	}
	stored := worktree.SizeOf(r.Store.Dir(record.ID), -1)
	if r.expired(record) {
		var notes []string
		if record.Review == task.Merged && record.CheckRepo() == nil && !stillLanded(ctx, record) {
			notes = []string{"no branch is known to have its work, so that stays at " + workspace.Of(r.Store, record).WorkRef()}
		}
		gone := dryRun
		if !dryRun {
			gone, err = r.delete(ctx, record)
		}
		if gone || err != nil {
			c.Action, c.FreedBytes = task.GCExpired, c.Bytes+stored
			c.Notes = append(c.Notes, notes...)
			return err
		}
	}
	if record.Worktree == nil {
		return nil
	}
	return r.free(ctx, record, c, dryRun)
}

// free removes a task's worktree, and marks it merged if its work is on its branch.
func (r *Reviewer) free(ctx context.Context, record *store.Record, c *task.Collected, dryRun bool) error {
	if err := record.CheckRepo(); err != nil {
		return err
	}
	space, present := workspace.Of(r.Store, record), exists(record.Worktree.Path)
	snapshot, err := space.Peek(ctx)
	if err != nil {
		return err
	}
	if present {
		c.Action, c.FreedBytes = task.GCFreed, max(0, c.Bytes-space.SizeToKeep(snapshot))
	}
	var found *store.Landing
	if record.Review == task.Pending {
		var why string
		if found, why, err = landedByHand(ctx, record, snapshot); err != nil {
			return err
		}
		c.Notes = append(c.Notes, why)
		if found != nil {
			c.Review = task.Merged
		}
	}
	if dryRun {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	if err := space.ClearBench(ctx); err != nil || !present && found == nil {
		return err
	}
	warnings, err := space.Remove(ctx)
	c.Notes = append(c.Notes, warnings...)
	if err != nil {
		return err
	}
	if wt := record.Worktree; found != nil && wt.Work.Tree == snapshot.Tree {
		found.Pending = wt.Work
		if err := pinLanding(ctx, record, *found); err != nil {
			return err
		}
		record.Landed(*found)
	}
	c.Review = record.Review
	return errors.Join(r.Store.Save(record), space.Pin(ctx))
}
