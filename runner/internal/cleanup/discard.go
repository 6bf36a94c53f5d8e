package cleanup

import (
	"context"
	"fmt"
	"time"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// Discard frees a task's worktree and keeps its work, or brings it back.
func (c Cleaner) Discard(ctx context.Context, req task.DiscardRequest) (*task.Discard, error) {
	t, unlock, err := c.Finder.Lock(ctx, req.TaskID, "")
	if err != nil {
		return nil, task.About("task_id", err)
	}
	defer unlock()
	space, reply := workspace.Of(c.Store, t), &task.Discard{TaskID: t.ID, Review: t.Review(), Warnings: []string{}}
	if err := space.CheckAtRest(); task.IsRefusal(err) {
		reply.Problem = task.AsProblem(err)
		reply.Refused, reply.Error = reply.Problem.Code, err.Error()
		return reply, nil
	} else if err != nil {
		return nil, err
	}
	space.Warn = workspace.AppendTo(&reply.Warnings)
	act := c.discard
	if req.Restore {
		act = c.restore
	}
	if err := act(ctx, space, reply); err != nil {
		return nil, err
	}
	if err := space.RestoreWorkRef(context.WithoutCancel(ctx)); err != nil {
		space.Warn("the work is saved in the state folder, but its ref could not be written: " + err.Error())
	} else {
		reply.Ref = space.WorkRef()
	}
	reply.Review = space.Task().Review()
	return reply, nil
}

func (c Cleaner) discard(ctx context.Context, space workspace.Workspace, reply *task.Discard) error {
	if err := space.Remove(ctx); err != nil {
		return err
	}
	if err := space.Update((*state.Task).Discard); err != nil {
		return err
	}
	space.Warn(space.Caveats()...)
	reply.Discarded, reply.Expires = true, c.expiry(space.Task()).UTC().Truncate(time.Second)
	return nil
}

func (c Cleaner) restore(ctx context.Context, space workspace.Workspace, reply *task.Discard) error {
	t := space.Task()
	if err := space.Restore(ctx); err != nil {
		return err
	}
	if id, _ := c.Store.Aliased(store.NameAlias(t.Project(), t.Name)); id != "" && id != t.ID {
		space.Warn(fmt.Sprintf("the name %q has since gone to %s, so call this task %s", t.Name, id, t.ID))
	}
	reply.Restored, reply.Path = true, t.Worktree.Path
	return space.Update((*state.Task).Restore)
}
