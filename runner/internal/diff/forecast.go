package diff

import (
	"context"
	"errors"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// forecast adds to a diff the conflicts that the pending work, as found, has with its target, by a trial merge.
func (d Differ) forecast(
	ctx context.Context, t *state.Task, try *trial, found snapshot.Snapshot, diff *task.Diff,
) error {
	space, base, work := workspace.Of(d.Store, t), worktree.TreeID(diff.From), found.Tree
	diff.ConflictsWith = []task.Clash{}
	unmergeable, err := space.Unmergeable(ctx, work)
	if diff.Conflicts = task.Paths(unmergeable); err != nil || work == base {
		return err
	}
	target, localBranch, err := space.Forecast(ctx)
	if err != nil {
		diff.Conflicts = nil
		warn(diff, "conflicts are unknown: %v", err)
		return ctx.Err()
	}
	trees := worktree.ThreeWay{Base: base, Ours: target, Theirs: work}
	if trees.Base, err = space.BaseForUntracked(ctx, trees, found.Untracked); err != nil {
		return err
	}
	merged, conflicts, err := try.merge(ctx, trees)
	if err != nil {
		return err
	}
	if err := d.addCaseClashes(ctx, t, workspace.Edit{From: target, To: merged}, diff); err != nil {
		return err
	}
	if localBranch != "" && len(conflicts) > 0 {
		warn(diff, "the conflicts are with %s, which is ahead of %s, and which a merge lands on", localBranch, diff.Target)
	}
	overtaken, err := space.OvertakenBySource(ctx, trees)
	if err != nil {
		return err
	}
	conflicts = slices.Concat(conflicts, overtaken, unmergeable)
	slices.Sort(conflicts)
	diff.Conflicts = task.Paths(slices.Compact(conflicts))
	return nil
}

// othersThan returns the ids of the other tasks of a task's repository.
func (d Differ) othersThan(t *state.Task) (ids []string, err error) {
	all, err := d.Store.List(t.Project())
	if err != nil {
		return nil, err
	}
	for listed := range all {
		if listed.ID != t.ID {
			ids = append(ids, listed.ID)
		}
	}
	return ids, nil
}

// addClashes adds those of the other tasks that are pending, and that the work conflicts with.
func (d Differ) addClashes(ctx context.Context, others []string, try *trial, work workspace.Edit, diff *task.Diff) error {
	const maxWarnings = 10
	for _, id := range others {
		if ctx.Err() != nil {
			break
		}
		other, err := d.Store.Get(id)
		var paths []string
		if err == nil && other.Review() == task.Pending {
			paths, err = d.clash(ctx, try, work, other)
		}
		if len(paths) > 0 {
			clash := task.Clash{TaskID: other.ID, Name: other.Name, Paths: task.Paths(paths)}
			diff.ConflictsWith = append(diff.ConflictsWith, clash)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) && len(diff.Warnings) < maxWarnings {
			warn(diff, "conflicts with %s are unknown: %s", id, text.Line(err.Error(), 200))
		}
	}
	return ctx.Err()
}

// clash returns the conflicts that the work would have if other landed first.
func (d Differ) clash(
	ctx context.Context, try *trial, work workspace.Edit, other *state.Task,
) ([]string, error) {
	otherBase := other.Worktree.PendingBase.Tree
	theirs := snapshot.Snapshot{Tree: other.Worktree.Work.Tree}
	var err error
	if !other.Finished() {
		space := workspace.Of(d.Store, other)
		if theirs, err = space.Peek(ctx); err != nil {
			return nil, err
		}
		if otherBase, err = space.PendingBase(ctx, theirs); err != nil {
			return nil, err
		}
	}
	paths, err := try.repo.ChangedPaths(ctx, otherBase, theirs.Tree)
	if err != nil || len(worktree.Overlap(worktree.PathsOf(work.Changes), paths)) == 0 {
		return nil, err
	}
	// The two tasks may have different bases, so first move the other's work onto this one's.
	moved, err := try.overlay(ctx, worktree.ThreeWay{Base: otherBase, Ours: work.From, Theirs: theirs.Tree})
	if err != nil {
		return nil, err
	}
	_, conflicts, err := try.merge(ctx, worktree.ThreeWay{Base: work.From, Ours: moved, Theirs: work.To})
	return conflicts, err
}

// addCaseClashes adds the names that clash with those which the target has gained. landing leads from the target to
// the merged tree.
func (d Differ) addCaseClashes(ctx context.Context, t *state.Task, landing workspace.Edit, diff *task.Diff) (err error) {
	if landing.From == worktree.TreeID(diff.From) {
		return nil
	}
	if landing.Changes, err = t.Repo.Changes(ctx, landing.From, landing.To); err != nil {
		return err
	}
	clashes, err := workspace.Of(d.Store, t).CaseClashes(ctx, landing)
	diff.UnsafeFiles = workspace.JoinUnsafe(diff.UnsafeFiles, clashes)
	return err
}
