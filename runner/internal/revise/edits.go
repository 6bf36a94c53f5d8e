package revise

import (
	"context"

	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func (v *call) planDrop(ctx context.Context, work *diff.Work) error {
	if v.req.Drop == nil {
		return nil
	}
	tree, dropped, err := work.Without(ctx, v.req.Drop)
	if err != nil {
		return err
	}
	v.drop = &state.Drop{From: work.Tree, To: tree, Note: dropNote(dropped)}
	for _, d := range dropped {
		v.dropped = append(v.dropped, d.Place)
	}
	if err := v.space.CheckDrop(ctx, *v.drop); err != nil {
		return err
	}
	if err := v.space.PinTree(ctx, work.Tree); err != nil {
		return err
	}
	return v.space.PinTree(ctx, tree)
}

// warnOfSideEffects names the tasks that were built on what was dropped, and the files that came into the work with
// it, as when it took back an ignore rule.
func (v *call) warnOfSideEffects(ctx context.Context) error {
	t := v.space.Task()
	if t.Batch != nil {
		members, err := v.space.Batch()
		if err != nil {
			return err
		}
		for _, other := range members.Dependants(t) {
			v.space.Warn(other.Label() + " was built on this work, so it needs a sync before it can land")
		}
	}
	others, err := t.Repo.ChangedPaths(ctx, v.drop.To, t.Turn().After.Tree)
	if len(others) > 0 {
		v.space.Warn("these changed too, as when git no longer ignores them: " + text.Some(others))
	}
	return err
}

// planSync refuses a sync that would conflict, once any drop has been made.
func (v *call) planSync(ctx context.Context) error {
	if !v.req.Sync {
		return nil
	}
	t := v.space.Task()
	if !t.Worktree.BaseFinal {
		return task.Refuse(task.RefusedEmpty, "%s has never had its folder, so it has nothing to sync", t.Label())
	}
	if _, err := v.space.Capture(ctx); err != nil {
		return err
	}
	if v.space.Task().Review() == task.Merged {
		return task.Refuse(task.RefusedEmpty, "%s is merged, so it has no work to sync", t.Label()).
			Do(task.ActionSync, t.ID, "to go on from the target")
	}
	work := v.space.Task().Worktree.Work.Tree
	if v.drop != nil {
		work = v.drop.To
	}
	var err error
	v.syncs, err = v.space.TrySync(ctx, work)
	return err
}
