package review

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// landedByHand goes by content, since a squash leaves no ancestry. In doubt it says no.
func landedByHand(ctx context.Context, record *store.Record, work snapshot.Snapshot) (found *store.Landing, why string, err error) {
	repo, wt := *record.Repo, record.Worktree
	const stays = "its work stays pending: "
	if len(work.DirtyRepos)+len(wt.Left) > 0 || work.Tree == wt.Pending.Tree {
		return nil, stays + "not all of it is in the diff", nil
	}
	commit, err := repo.Tip(ctx, wt.Target)
	if commit == "" {
		return nil, stays + "it has no branch to compare with", err
	}
	tip, tipErr := repo.PointAt(ctx, commit)
	touched, touchedErr := repo.ChangedPaths(ctx, wt.Pending.Tree, work.Tree)
	if err := errors.Join(tipErr, touchedErr); err != nil {
		return nil, "", err
	}
	tree, conflicts, err := repo.Merge(ctx, worktree.ThreeWay{Base: wt.Pending.Tree, Ours: tip.Tree, Theirs: work.Tree})
	switch {
	case err != nil:
		return nil, "", err
	case len(conflicts) > 0:
		return nil, stays + wt.Target + " has other changes in " + text.Some(conflicts) + ", so whether it has this work is unsure", nil
	case tree != tip.Tree:
		return nil, stays + wt.Target + " lacks it", nil
	}
	// A task that took back uncommitted work matches the branch without having landed.
	carried, err := repo.ChangedPaths(ctx, wt.Upstream().Tree, wt.Pending.Tree)
	if overlap := intersect(touched, carried); len(overlap) > 0 || err != nil {
		return nil, stays + "it changed uncommitted work in " + text.Some(overlap) + ", so whether that has landed is unsure", err
	}
	found = &store.Landing{Strategy: task.StrategySquash, Target: wt.Target, Found: true, Onto: tip, From: tip, To: tip, PendingWas: wt.Pending, Review: task.Merged}
	return found, wt.Target + " has all of its changes, so it counts as merged", nil
}

// stillLanded reports whether a branch or tag holds all that a task landed: by its commits,
// or else by content. In doubt it says no.
func stillLanded(ctx context.Context, record *store.Record) bool {
	repo, wt := *record.Repo, record.Worktree
	for _, l := range wt.Standing() {
		if l.Target != "" {
			if refs, _ := repo.RefsWith(ctx, l.To.Commit); len(refs) > 0 {
				continue
			}
		}
		onBranch := func(branch string) bool {
			found, _ := search{repo: repo, wanted: l}.onBranch(ctx, branch)
			return found
		}
		if !slices.ContainsFunc(slices.Compact([]string{cmp.Or(l.Target, wt.Target), wt.Target}), onBranch) {
			return false
		}
	}
	return true
}
