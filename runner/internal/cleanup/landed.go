package cleanup

import (
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// landedByHand returns a landing if the task's branch has all of its work, and in any case says
// why. It goes by content, since a squash leaves no ancestry. In doubt it says no.
func landedByHand(ctx context.Context, t *state.Task, work snapshot.Snapshot) (_ *state.Landing, why string, err error) {
	repo, wt, base := *t.Repo, t.Worktree, t.Worktree.PendingBase
	const stays = "its work stays pending: "
	if wt.HasWorkOutsideDiff() || len(work.DirtyRepos) > 0 || work.Tree == base.Tree {
		return nil, stays + "not all of it is in the diff", nil
	}
	tip, err := repo.TipOf(ctx, wt.TargetRef())
	if tip.Commit == "" {
		return nil, stays + "it has no branch to compare with", err
	}
	touched, err := repo.ChangedPaths(ctx, base.Tree, work.Tree)
	if err != nil {
		return nil, "", err
	}
	// It takes no trial merge to see that the branch has left one of the task's files as it was.
	moved, err := repo.ChangedPaths(ctx, base.Tree, tip.Tree)
	if err != nil || len(worktree.Intersect(touched, moved)) < len(touched) {
		return nil, stays + wt.Target + " lacks it", err
	}
	tree, conflicts, err := repo.Merge(ctx, worktree.ThreeWay{Base: base.Tree, Ours: tip.Tree, Theirs: work.Tree})
	switch {
	case err != nil:
		return nil, "", err
	case len(conflicts) > 0:
		return nil, fmt.Sprintf("%s%s has other changes in %s, so whether it has this work is unsure",
			stays, wt.Target, text.Some(conflicts)), nil
	case tree != tip.Tree:
		return nil, stays + wt.Target + " lacks it", nil
	}
	// A task that took back uncommitted work matches the branch without having landed.
	carried, err := repo.ChangedPaths(ctx, wt.Upstream().Tree, base.Tree)
	if overlap := worktree.Overlap(touched, carried); len(overlap) > 0 || err != nil {
		return nil, fmt.Sprintf("%sit changed uncommitted work in %s, so whether that has landed is unsure",
			stays, text.Some(overlap)), err
	}
	found := &state.Landing{
		Strategy: task.StrategySquash, Target: wt.Target, Found: true, Onto: tip, From: tip, To: tip, BaseBefore: base,
	}
	return found, wt.Target + " has all of its changes, so it counts as merged", nil
}

// hasDroppedLanding reports whether the task landed work that no branch or tag has any more, by its
// commits or else by content. In doubt it says yes.
func hasDroppedLanding(ctx context.Context, t *state.Task) bool {
	if t.Worktree == nil {
		return false
	}
	return slices.ContainsFunc(t.Worktree.ActiveLandings(), func(l state.Landing) bool {
		if l.Target != "" {
			if refs, _ := t.Repo.RefsWith(ctx, l.To.Commit); len(refs) > 0 {
				return false
			}
		}
		return !slices.ContainsFunc([]state.Destination{{Target: l.Target}, t.Worktree.Destination},
			func(d state.Destination) bool {
				tip, _ := t.Repo.TipOf(ctx, d.TargetRef())
				return tip.Commit != "" && landing.Search{Repo: *t.Repo, Wanted: l}.InTree(ctx, tip.Tree)
			})
	})
}
