// Package cleanup frees what tasks hold: it discards and restores them, removes the worktrees of
// finished ones, and deletes those that have expired. Work is pinned before its folder goes, and
// pending work never expires.
//
// It may import lookup, supervisor, workspace and all that is below those.
package cleanup

import (
	"context"
	"fmt"
	"time"

	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A Cleaner acts on the tasks of one store.
type Cleaner struct {
	Store  *store.Store
	Finder *lookup.Finder
}

// Discard frees a task's worktree and keeps its work under a ref, or brings it back.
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
	act := c.discard
	if req.Restore {
		act = c.restore
	}
	if err := act(context.WithoutCancel(ctx), space, reply); err != nil {
		return nil, err
	}
	reply.Review, reply.Ref = space.Task().Review(), space.WorkRef()
	return reply, nil
}

func (c Cleaner) discard(ctx context.Context, space workspace.Workspace, reply *task.Discard) error {
	warnings, err := space.Remove(ctx)
	if err != nil {
		return err
	}
	if err := space.Update((*state.Task).Discard); err != nil {
		return err
	}
	reply.Discarded, reply.Warnings = true, text.List(append(warnings, space.Caveats()...))
	reply.Expires = c.expiry(space.Task()).UTC().Truncate(time.Second)
	return nil
}

func (c Cleaner) restore(ctx context.Context, space workspace.Workspace, reply *task.Discard) error {
	t := space.Task()
	warnings, err := space.Restore(ctx)
	if err != nil {
		return err
	}
	if id, _ := c.Store.Aliased(store.NameAlias(t.Project(), t.Name)); id != "" && id != t.ID {
		warnings = append(warnings, fmt.Sprintf("the name %q has since gone to %s, so call this task %s", t.Name, id, t.ID))
	}
	reply.Restored, reply.Path, reply.Warnings = true, t.Worktree.Path, text.List(warnings)
	return space.Update((*state.Task).Restore)
}
