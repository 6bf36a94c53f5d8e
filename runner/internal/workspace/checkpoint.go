package workspace

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// withLaterLandings returns the checkpoint recorded for a turn, with the landings and undos since then in its pending base. past
// says that a landing which stands has work of a later time, and so is left out with those after it.
func (w Workspace) withLaterLandings(
	ctx context.Context, number int, recorded *state.Checkpoint, standing []state.Landing,
) (c state.Checkpoint, past bool, err error) {
	t, wt := w.Task(), w.worktree()
	switch {
	case !wt.BaseFinal:
		return c, false, task.Invalid("from_turn", "%s has never had its folder, so it has no files to start from", t.Label())
	case recorded == nil:
		return c, false, task.Invalid("from_turn", "%s has no record of its worktree as of turn %d: the turn was not "+
			"audited, or an earlier version ran it", t.Label(), number)
	}
	c = *recorded
	for _, l := range wt.Landings[c.Landings:] {
		c.Destination = cmp.Or(l.NewTarget, c.Destination)
	}
	stood := (&state.Worktree{Landings: wt.Landings[:c.Landings]}).ActiveLandings()
	for len(stood) > 0 && len(standing) > 0 && stood[0].BaseAfter == standing[0].BaseAfter &&
		stood[0].BaseBefore == standing[0].BaseBefore {
		stood, standing = stood[1:], standing[1:]
	}
	for _, undone := range slices.Backward(stood) {
		if c.PendingBase, err = w.BaseWithout(ctx, c.PendingBase, undone); err != nil {
			return c, false, err
		}
	}
	for _, l := range standing {
		if l.BaseAfter.Tree == wt.HookEdit.Revision && c.Capture.Work.Tree == wt.HookEdit.Before {
			c.Capture.Work = l.BaseAfter
		}
		if had, err := w.hadLanded(ctx, number, c, l); err != nil || !had {
			return c, true, err
		}
		c.PendingBase, c.Capture.BaseMoves.Merged, c.Capture.BaseMoves.MergedEarlier = l.BaseAfter, false, false
	}
	return c, false, nil
}

// BaseWithout returns a pending base as it is once a landing has been undone.
func (w Workspace) BaseWithout(ctx context.Context, base worktree.Point, l state.Landing) (worktree.Point, error) {
	if base == l.BaseAfter {
		return l.BaseBefore, nil
	}
	// A sync has advanced the base since, and that part stays.
	tree, _, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: l.BaseAfter.Tree, Ours: base.Tree, Theirs: l.BaseBefore.Tree})
	if err != nil {
		return base, err
	}
	return w.repo.InternalCommit(ctx, tree, w.Task().ID+": the base after an undo", base.Commit)
}

// hadLanded reports whether the checkpoint of a turn has all the work that a later landing took.
func (w Workspace) hadLanded(ctx context.Context, number int, c state.Checkpoint, l state.Landing) (bool, error) {
	if c.PendingBase.Tree != l.BaseBefore.Tree {
		return false, nil
	}
	return w.hadWork(ctx, number, c, l.BaseBefore.Tree, l.BaseAfter.Tree)
}

// hadWork reports whether the checkpoint of a turn has a change: a turn on the way there ended with it, or the
// checkpoint's files match it.
func (w Workspace) hadWork(ctx context.Context, number int, c state.Checkpoint, from, to worktree.TreeID) (bool, error) {
	if slices.ContainsFunc(w.Task().AncestryOf(number), func(n int) bool {
		return w.Task().Turns[n-1].After.Tree == w.worktree().BeforeHooks(to)
	}) {
		return true, nil
	}
	changed, err := w.repo.ChangedPaths(ctx, from, to)
	if err != nil {
		return false, err
	}
	differing, err := w.repo.ChangedPaths(ctx, to, c.Capture.Work.Tree)
	return len(worktree.Intersect(changed, differing)) == 0, err
}

// PlanFork returns what a fork starts from: the end of a turn, or with asItIs the work with any edits since its last
// turn. Work that has only gone to a branch of the task's own is pending in it.
func (w Workspace) PlanFork(ctx context.Context, number int, asItIs bool) (state.Checkpoint, error) {
	recorded := w.Task().CheckpointAt(number)
	if asItIs {
		if _, err := w.Capture(ctx); err != nil {
			return state.Checkpoint{}, err
		}
		recorded = w.worktree().Checkpoint()
	}
	active := w.worktree().ActiveLandings()
	landed := active[:len(active)-len(w.worktree().BranchLandings())]
	c, _, err := w.withLaterLandings(ctx, number, recorded, landed)
	c.Synced.Conflicts = (&state.Worktree{Synced: c.Synced, Landings: landed}).UnsettledConflicts()
	return c, err
}

// PinInherited saves for a fork the history that it has from its source, which may expire first.
func (w Workspace) PinInherited(ctx context.Context) error {
	wt, pins := w.worktree(), pinsOf(w.Task())
	inherited, err := w.repo.Ancestry(ctx, []worktree.CommitID{wt.Head, wt.Work.Commit, wt.PendingBase.Commit},
		append(wt.BaseMoves.Foreign(), wt.Origin.Commit, wt.Synced.Tip.Commit)...)
	if err != nil && !errors.Is(err, worktree.ErrHistoryLost) {
		return err
	}
	for _, c := range inherited {
		pins.Commits = append(pins.Commits, c.Commit)
	}
	for _, d := range wt.Dependencies {
		for _, tree := range []worktree.TreeID{d.Base, d.Revision, cmp.Or(d.AddedSince, d.Base)} {
			holder, err := w.repo.InternalCommit(ctx, tree, w.Task().ID+": what it depends on")
			if err != nil {
				return err
			}
			pins.Commits = append(pins.Commits, holder.Commit)
		}
	}
	return w.repo.Keep(ctx, pins)
}

// Batch returns the tasks of the batch that has the task's dependencies. A fork outlives that.
func (w Workspace) Batch() (batch.Members, error) {
	members, err := batch.Load(w.store, w.Task().DependencyBatch())
	if w.Task().Batch == nil && task.HasCode(err, task.RefusedNotFound) {
		return nil, nil
	}
	return members, err
}
