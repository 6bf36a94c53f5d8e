package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// checkTasks refuses what would take commits or work off the branch, or is not the revision that was given.
func (c *call) checkTasks(ctx context.Context) error {
	if t := c.firstUnsynced(); t != nil {
		return c.rejected(t)
	}
	for _, t := range c.tasks {
		if was, pushed := c.pub.Pushed.Works[t.ID]; pushed && was.Landings != len(t.Worktree.Landings) &&
			len(t.Worktree.ActiveLandings()) > 0 {
			return c.mergedHere(t)
		}
	}
	if err := c.checkTakenOff(ctx); err != nil {
		return err
	}
	return c.checkRevision(ctx, state.Push{})
}

// checkTakenOff lets a push take a task's work off the branch only if the target has it, or the task was discarded.
func (c *call) checkTakenOff(ctx context.Context) error {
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
		c.takenOff = append(c.takenOff, t.Label())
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
