package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/coppice/coppice/runner/internal/forge"
	"github.com/coppice/coppice/runner/internal/merge"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// push checks the work, and moves the branch to it if it is not there.
func (c *call) push(ctx context.Context) error {
	if c.request != nil && c.request.State != forge.Open {
		return task.Refuse(task.RefusedClosed, "%s is %s", c.request.URL, c.request.State).
			Advise("reopen it").Give("branch", "", "to publish the work anew")
	}
	if c.branch.Commit == "" && c.pub.Tip.Commit != "" { // its history may have been removed on purpose
		if c.req.Branch == "" {
			return task.Refuse(task.RefusedClosed, "%s has been deleted, and %s does not have the work as it was pushed",
				c.pub.Name(), c.pub.Destination().Target).Give("branch", "", "to publish the work anew")
		}
		c.replace(c.pub.ID, c.pub.Route)
	}
	locked, unlock, err := c.Finder.LockAll(ctx, state.IDs(c.tasks))
	if err != nil {
		return err
	}
	defer unlock()
	c.tasks = locked
	if err := c.checkTasks(ctx); err != nil {
		return err
	}
	base, err := c.base(ctx)
	if err != nil {
		return err
	}
	gates, checked := c.req.Gates, &task.Merge{}
	req := task.MergeRequest{
		AllowScopeViolations: gates.AllowScopeViolations, AllowFiles: gates.AllowFiles,
		AllowUnfinished: gates.AllowUnfinished, SkipChecks: gates.SkipChecks,
	}
	push, err := c.Merger.PreparePush(ctx, c.tasks, req, base, checked)
	c.reply.Checks = text.List(checked.Checks)
	if c.warn(checked.Warnings...); err != nil {
		return err
	}
	if err := c.checkRevision(ctx, push); err != nil {
		return err
	}
	for _, check := range checked.Checks {
		push.Checks = append(push.Checks, text.Line(check.Command, 200))
	}
	if push.Tip == c.branch {
		c.pub.Pushed.Works = push.Works
		return c.save()
	}
	if err := c.warnOfLeftOut(ctx); err != nil {
		return err
	}
	return c.send(ctx, push)
}

// base says what the commits go on. A new branch starts from the target's tip. Later it gets the target's commits only
// as far as a task has been synced.
func (c *call) base(ctx context.Context) (base merge.PushBase, err error) {
	pub := c.pub
	base = merge.PushBase{Remote: pub.Remote, Destination: pub.Destination(), Target: c.target, Tip: pub.Tip, Pushed: pub.Pushed.Works}
	if pub.Tip.Commit != "" {
		if base.Target, err = c.onTarget(ctx, pub.Tip); err != nil {
			return base, err
		}
	}
	for _, t := range c.tasks {
		synced, err := c.onTarget(ctx, t.Worktree.Upstream())
		if err != nil {
			return base, err
		}
		if synced.Commit == "" {
			return base, task.Refuse(task.RefusedNoTarget, "%s shares no history with %s", base.Destination.Target, t.Label()).
				Give("target", "", "to name another")
		}
		if later, err := c.repo.Contains(ctx, synced.Commit, base.Target.Commit); err != nil {
			return base, err
		} else if later {
			base.Target = synced
		}
	}
	base.Tree = base.Target.Tree
	for _, a := range pub.Additions {
		if base.Tree, err = workspace.WithAddition(ctx, c.repo, base.Tree, a); err != nil {
			return base, err
		}
	}
	return base, nil
}

// send records a push before it makes it, so that the next call can tell it from somebody else's.
func (c *call) send(ctx context.Context, push state.Push) error {
	pub := c.pub
	pub.Pushing, pub.Tasks = push, state.IDs(c.tasks)
	if err := c.pin(ctx, push.Tip.Commit); err != nil {
		return err
	}
	if err := c.repo.Export(ctx, push.Tip.Commit); err != nil {
		return err
	}
	if err := c.save(); err != nil {
		return err
	}
	for _, t := range c.tasks {
		if _, err := c.Store.Update(t.ID, func(t *state.Task) error { return t.Publish(pub) }); err != nil {
			return err
		}
	}
	limited, stop := context.WithTimeout(ctx, c.Store.Config.CommandTimeout())
	defer stop()
	err := c.repo.Push(limited, pub.Remote, pub.Branch, push.Tip.Commit)
	if err == nil {
		pub.Pushed, pub.Tip, pub.Pushing, c.reply.Pushed = push, push.Tip, state.Push{}, true
		if c.warnOfReplaced(); len(c.takenOff) > 0 {
			c.warn(fmt.Sprintf("work that is no longer pending is taken off %s: %s", pub.Name(), text.Some(c.takenOff)))
		}
		return c.save()
	}
	refusal := c.pushRefusal(err)
	if refusal == nil {
		return task.Refuse(task.RefusedUnreachable, "the push to %s failed, and may or may not have arrived: %w", pub.Remote, err).
			Advise("repeat the call, which finds out")
	}
	if pub.Pushing = (state.Push{}); pub.Tip.Commit != "" {
		return errors.Join(c.save(), refusal)
	}
	return errors.Join(c.takeBackFirstPush(), refusal)
}

// takeBackFirstPush undoes what send recorded, for a first push that was refused.
func (c *call) takeBackFirstPush() error {
	for _, was := range c.tasks {
		_, err := c.Store.Update(was.ID, func(t *state.Task) error {
			t.Worktree.Publication, t.Worktree.Destination = was.Worktree.Publication, was.Worktree.Destination
			return nil
		})
		if err != nil {
			return err
		}
	}
	if c.replaced != nil {
		return c.Store.SavePublication(c.replaced)
	}
	return c.Store.DeletePublication(c.pub.ID)
}
