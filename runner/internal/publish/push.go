package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/forge"
	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/merge"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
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

// checkTasks refuses what would take commits or work off the branch, or is not the revision that was given.
func (c *call) checkTasks(ctx context.Context) error {
	if t := c.behind(); t != nil {
		return c.rejected(t)
	}
	for _, t := range c.tasks {
		if was, pushed := c.pub.Pushed.Works[t.ID]; pushed && was.Landings != len(t.Worktree.Landings) &&
			len(t.Worktree.ActiveLandings()) > 0 {
			return c.mergedHere(t)
		}
	}
	if err := c.checkLeavers(ctx); err != nil {
		return err
	}
	return c.checkRevision(ctx, state.Push{})
}

// checkLeavers lets a push take a task's work off the branch only if the target has it, or the task was discarded.
func (c *call) checkLeavers(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(c.pub.Pushed.Works)) {
		if slices.Contains(state.IDs(c.tasks), id) {
			continue
		}
		was := c.pub.Pushed.Works[id]
		if has, err := landing.HasChange(ctx, c.repo, c.target.Tree, landing.Change{From: was.Base, To: was.Work}); err != nil {
			return err
		} else if has {
			continue
		}
		t, err := c.Store.Get(id)
		if err != nil {
			return fmt.Errorf("%s has the work of %s: %w", c.pub.Name(), id, err)
		} else if t.Review() == task.Merged {
			return c.mergedHere(t)
		}
		c.leavers = append(c.leavers, t.Label())
	}
	return nil
}

func (c *call) mergedHere(t *state.Task) error {
	return task.Refuse(task.RefusedNoTarget, "work of %s has been merged here since it was published, so a push "+
		"would take that off %s", t.Label(), c.pub.Name()).Do(task.ActionUndo, t.ID, "first")
}

// checkRevision compares the revision that was given with the work: before the checks, and again with what they saw.
func (c *call) checkRevision(ctx context.Context, checked state.Push) error {
	if c.req.Revision == "" {
		return nil
	}
	if c.req.BatchID != "" {
		return c.checkBatchRevision(ctx, checked)
	}
	if len(c.tasks) > 1 {
		return task.Invalid("revision", "the task is published with its batch, whose other work would go too").
			Give("batch_id", c.pub.ID, "with the batch's revision")
	}
	t, work := c.tasks[0], checked.Works[c.reply.TaskID]
	if work.Work == "" {
		now, err := c.Differ.Pending(ctx, t)
		if err != nil {
			return err
		}
		work.Base, work.Work = now.Base, now.Tree
	}
	return workspace.Of(c.Store, t).CheckRevision(ctx, c.req.Revision, work.Base, work.Work)
}

func (c *call) checkBatchRevision(ctx context.Context, checked state.Push) error {
	members, err := c.Finder.Batch(ctx, c.reply.BatchID)
	if err != nil {
		return err
	}
	forecast, err := c.Differ.ForecastBatch(ctx, members)
	if err != nil {
		return err
	}
	unread := func(part task.BatchPart) bool {
		work, isPushed := checked.Works[part.TaskID]
		return isPushed && (!part.Included || string(work.Work) != part.Revision)
	}
	if !strings.HasPrefix(forecast.Revision, c.req.Revision) || slices.ContainsFunc(forecast.Tasks, unread) {
		return task.Refuse(task.RefusedStaleRevision, "%s has work that its diff at that revision did not show", c.reply.BatchID).
			Do(task.ActionDiff, c.reply.BatchID, "to read it again")
	}
	return nil
}

func (c *call) rejected(t *state.Task) error {
	return task.Refuse(task.RefusedRejected, "%s has commits by others that %s lacks, so nothing was pushed", c.pub.Name(), t.Label()).
		Do(task.ActionSyncAlone, t.ID, "to take them in")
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

// warnOfLeftOut names what of the user's the work was built on, and the branch lacks.
func (c *call) warnOfLeftOut(ctx context.Context) error {
	if err := c.warnOfEarlierLandings(ctx); err != nil {
		return err
	}
	wt := c.tasks[0].Worktree
	commits, err := c.repo.Ancestry(ctx, []worktree.CommitID{wt.Upstream().Commit}, c.target.Commit)
	if err != nil {
		return err
	}
	if len(commits) > 0 {
		c.warn(fmt.Sprintf("the work was built on commits of yours that %s lacks, and the branch leaves them out: %d, up to %.12s (%s)",
			c.pub.Destination().Target, len(commits), commits[0].Commit, text.Line(commits[0].Subject, 50)))
	}
	carried, err := c.repo.ChangedPaths(ctx, wt.Origin.Tree, wt.Start.Tree)
	if len(carried) > 0 && c.pub.Tip.Commit == "" {
		c.warn("the work was built on your uncommitted changes, and the branch leaves them out: " + text.Some(carried))
	}
	return err
}

func (c *call) warnOfEarlierLandings(ctx context.Context) error {
	for _, t := range c.tasks {
		for _, l := range t.Worktree.ActiveLandings() {
			has, err := landing.HasChange(ctx, c.repo, c.target.Tree, landing.Change{From: l.BaseBefore.Tree, To: l.BaseAfter.Tree})
			if err != nil {
				return err
			} else if !has && l.Published == nil {
				c.warn(fmt.Sprintf("earlier work of %s was merged here and not into %s, and the branch leaves it out",
					t.Label(), c.pub.Destination().Target))
				break
			}
		}
	}
	return nil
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
		if c.warnOfReplaced(); len(c.leavers) > 0 {
			c.warn(fmt.Sprintf("work that is no longer pending is taken off %s: %s", pub.Name(), text.Some(c.leavers)))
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
	return errors.Join(c.forget(), refusal)
}

// pushRefusal words an error that leaves the branch as it was, and returns nil for any other.
func (c *call) pushRefusal(err error) error {
	switch {
	case errors.Is(err, worktree.ErrBehind):
		return c.rejected(c.tasks[0])
	case errors.Is(err, worktree.ErrPrePush):
		return task.Refuse(task.RefusedHookFailed, "%s", text.Tail(err.Error(), 3000))
	case errors.Is(err, worktree.ErrDeclined):
		return task.Refuse(task.RefusedProtected, "%s", text.Head(err.Error(), 3000)).
			Give("branch", "", "to use a name that is not protected").Give("remote", "", "to push to a fork")
	}
	return nil
}

// forget takes back the record of a first push that was refused.
func (c *call) forget() error {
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
