package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A sync takes the dependencies' work out of the pending base, advances that to the target, and puts their work
// back as it is now. Since then a dependency may have been continued, or have landed whole, in part or as a rival.

// withoutDependencies returns the pending base without what it has of other tasks beyond the target.
func (w Workspace) withoutDependencies(ctx context.Context) (worktree.TreeID, error) {
	wt := w.worktree()
	tree := wt.PendingBase.Tree
	for _, d := range slices.Backward(wt.Dependencies) {
		added := addedBy(d)
		upstreamHasIt, err := landing.HasChange(ctx, w.repo, wt.Upstream().Tree, added)
		if err != nil {
			return "", err
		}
		if upstreamHasIt {
			continue
		}
		if tree, _, err = w.repo.Overlay(ctx, worktree.ThreeWay{Base: added.To, Ours: tree, Theirs: added.From}); err != nil {
			return "", err
		}
	}
	return tree, nil
}

func addedBy(d state.Dependency) landing.Change {
	return landing.Change{From: cmp.Or(d.AddedSince, d.Base), To: d.Revision}
}

// withDependencies adds to a tree, which has the target's commit tip, the dependencies' work that it lacks.
func (w Workspace) withDependencies(
	ctx context.Context, tree worktree.TreeID, tip worktree.CommitID,
) (worktree.TreeID, []state.Dependency, error) {
	dependencies := slices.Clone(w.worktree().Dependencies)
	if len(dependencies) == 0 {
		return tree, nil, nil
	}
	members, err := w.Batch()
	if err != nil {
		return "", nil, err
	}
	for i, d := range dependencies {
		if other := w.sourceOf(members, d); other != nil {
			tree, dependencies[i], err = w.addLatestWork(ctx, tree, other, tip)
		} else {
			tree, err = w.addEarlierWork(ctx, tree, d)
		}
		if err != nil {
			return "", nil, err
		}
	}
	return tree, dependencies, nil
}

// sourceOf returns the task to take a dependency's work from, or nil if it has nothing sound to give.
func (w Workspace) sourceOf(members batch.Members, d state.Dependency) *state.Task {
	landed := members.Landed(d.Task)
	if landed != nil && !hasFollowUp(landed) {
		return landed
	}
	i := slices.IndexFunc(members, func(t *state.Task) bool { return t.ID == d.Task })
	if i < 0 {
		return nil
	}
	other := cmp.Or(landed, members[i])
	switch {
	case other.Review() == task.Discarded:
		return nil
	case other.Editing() || !batch.Succeeded(other):
		w.Warn("the latest turn of " + other.Label() + " has not succeeded, so the sync leaves that turn's work out")
		return nil
	}
	return other
}

// hasFollowUp tells new work from the rest of a partial merge, which was left out on purpose.
func hasFollowUp(t *state.Task) bool { return t.Worktree.EditedSinceLanding && !t.Worktree.Discarded }

func (w Workspace) addLatestWork(
	ctx context.Context, tree worktree.TreeID, other *state.Task, tip worktree.CommitID,
) (_ worktree.TreeID, d state.Dependency, err error) {
	theirs := other.Worktree
	landings, revision := theirs.ActiveLandings(), theirs.Work
	pending := len(landings) == 0 || hasFollowUp(other) && theirs.Work.Tree != theirs.PendingBase.Tree
	if !pending {
		revision = landings[len(landings)-1].BaseAfter
	}
	d = state.Dependency{Task: other.ID, Base: theirs.Base.Tree, Revision: revision.Tree}
	pins := []worktree.CommitID{theirs.Base.Commit, theirs.PendingBase.Commit, revision.Commit}
	for _, l := range landings {
		was := tree
		if tree, err = w.addLanding(ctx, tree, l, tip); err != nil {
			return "", d, err
		}
		if tree != was && d.AddedSince == "" {
			d.AddedSince, pins = l.BaseBefore.Tree, append(pins, l.BaseBefore.Commit)
		}
	}
	if pending {
		var conflicts []string
		tree, conflicts, err = w.repo.Merge(ctx,
			worktree.ThreeWay{Base: theirs.PendingBase.Tree, Ours: tree, Theirs: revision.Tree})
		if err != nil {
			return "", d, err
		}
		if len(conflicts) > 0 {
			return "", d, fmt.Errorf("%s, which this task depends on, conflicts with the target or another dependency "+
				"in %s; sync that task first", other.Label(), text.Some(conflicts))
		}
		d.AddedSince = cmp.Or(d.AddedSince, theirs.PendingBase.Tree)
	}
	d.AddedSince = cmp.Or(d.AddedSince, d.Revision)
	return tree, d, w.repo.Keep(ctx, worktree.KeepRequest{Owner: w.Task().ID, Commits: pins}) // it may expire first
}

// addEarlierWork puts back what the task had of a dependency, except where the target has changed the same lines.
func (w Workspace) addEarlierWork(ctx context.Context, tree worktree.TreeID, d state.Dependency) (worktree.TreeID, error) {
	added := addedBy(d)
	tree, _, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: added.From, Ours: added.To, Theirs: tree})
	return tree, err
}
