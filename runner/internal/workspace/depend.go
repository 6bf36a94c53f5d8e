package workspace

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// BuildOn puts the work of other tasks, each after those that it depends on, into the base of one
// that has not started. If one conflicts, it refuses and changes nothing.
func (w Workspace) BuildOn(ctx context.Context, others []*state.Task) error {
	tree, pins := w.worktree().Start.Tree, worktree.KeepRequest{Owner: w.Task().ID}
	var dependencies []state.Dependency
	// A task that was synced with another's work fits only after that one, so each gets more tries.
	for rest, postponed := slices.Clone(others), 0; len(rest) > 0; rest = rest[1:] {
		other, theirs := rest[0], rest[0].Worktree
		next, conflicts, err := w.addWork(ctx, tree, theirs)
		switch {
		case err != nil:
			return err
		case len(conflicts) > 0 && postponed == len(rest):
			return task.Refuse(task.RefusedConflict, "%s conflicts with the other tasks that this one depends on, in %s",
				other.Label(), text.Some(conflicts)).At(conflicts)
		case len(conflicts) > 0:
			rest, postponed = append(rest, other), postponed+1
			continue
		}
		tree, postponed = next, 0
		if theirs.Base.Tree != theirs.Work.Tree {
			pins.Commits = append(pins.Commits, theirs.Base.Commit, theirs.Work.Commit)
			dependencies = append(dependencies, state.Dependency{
				Task: other.ID, Base: theirs.Base.Tree, Revision: theirs.Work.Tree,
				AddedSince: theirs.Parts()[0].BaseBefore.Tree,
			})
		}
	}
	if len(dependencies) == 0 {
		return nil
	}
	if err := w.repo.Keep(ctx, pins); err != nil { // the other tasks may expire first
		return err
	}
	base, head, err := w.commitDependencies(ctx, tree)
	if err != nil {
		return err
	}
	return w.pinAndUpdate(ctx, func(t *state.Task) error { return t.Worktree.SetBase(base, head, dependencies) })
}

// commitDependencies returns a base with the given tree, and a HEAD with that but for the user's untracked files.
func (w Workspace) commitDependencies(ctx context.Context, tree worktree.TreeID) (base, head worktree.Point, err error) {
	wt, message := w.worktree(), "The work that "+w.Task().ID+" depends on"
	untracked, err := w.repo.Added(ctx, wt.FirstHead().Tree, wt.Base.Tree)
	if err != nil {
		return base, head, err
	}
	tracked, err := w.repo.Without(ctx, tree, untracked)
	if err != nil {
		return base, head, err
	}
	if head, err = w.repo.CommitIfChanged(ctx, wt.FirstHead(), tracked, message); err != nil {
		return base, head, err
	}
	base, err = w.repo.CommitIfChanged(ctx, head, tree, message)
	return base, head, err
}

// addWork merges into tree a task's own changes, landed and pending, without what it started from
// or was synced with.
func (w Workspace) addWork(
	ctx context.Context, tree worktree.TreeID, theirs *state.Worktree,
) (_ worktree.TreeID, conflicts []string, err error) {
	for _, l := range theirs.Parts() {
		tree, conflicts, err = w.repo.Merge(ctx,
			worktree.ThreeWay{Base: l.BaseBefore.Tree, Ours: tree, Theirs: l.BaseAfter.Tree})
		if err != nil || len(conflicts) > 0 {
			break
		}
	}
	return tree, conflicts, err
}
