package diff

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// forecast adds to a diff the conflicts that the pending work, at the tree work,
// has with its target and with other tasks. Each is a real trial merge.
func (r *Differ) forecast(ctx context.Context, record *state.Task, work worktree.TreeID, diff *task.Diff) error {
	space, base := workspace.Of(r.Store, record), record.Worktree.PendingBase.Tree
	diff.Conflicts, diff.ConflictsWith = []task.Path{}, []task.Clash{}
	if work == base {
		return nil
	}
	conflicts, err := space.Unresolved(ctx, work)
	if err != nil {
		return err
	}
	if target, err := space.Target(ctx); err != nil {
		diff.Conflicts, diff.Warnings = nil, append(diff.Warnings, "conflicts are unknown: "+err.Error())
	} else if _, more, err := record.Repo.Merge(ctx, worktree.ThreeWay{Base: base, Ours: target.Tree, Theirs: work}); err != nil {
		return err
	} else {
		conflicts = append(conflicts, more...)
		slices.Sort(conflicts)
		diff.Conflicts = text.Fit(text.Paths(slices.Compact(conflicts)), 2000)
	}
	touched, err := record.Repo.ChangedPaths(ctx, base, work)
	if err != nil {
		return err
	}
	others, err := r.Store.List(record.Project())
	if err != nil {
		return err
	}
	for listed := range others {
		other, err := r.Store.Get(listed.ID)
		if err == nil && other.ID != record.ID && other.Review() == task.Pending {
			var clash []string
			if clash, err = r.clash(ctx, record, work, touched, other); len(clash) > 0 {
				diff.ConflictsWith = append(diff.ConflictsWith, task.Clash{TaskID: other.ID, Name: other.Name, Paths: text.Paths(clash[:min(len(clash), 10)])})
			}
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) && len(diff.Warnings) < 10 {
			diff.Warnings = append(diff.Warnings, fmt.Sprintf("conflicts with %s are unknown: %s", listed.ID, text.Line(err.Error(), 200)))
		}
	}
	if shown := text.Fit(diff.ConflictsWith, 4000); len(shown) < len(diff.ConflictsWith) {
		diff.Warnings = append(diff.Warnings, fmt.Sprintf("conflicts_with shows %d of %d tasks", len(shown), len(diff.ConflictsWith)))
		diff.ConflictsWith = shown
	}
	return ctx.Err()
}

// clash returns the conflicts that the work would have if other landed first.
func (r *Differ) clash(ctx context.Context, record *state.Task, work worktree.TreeID, touched []string, other *state.Task) ([]string, error) {
	repo, base, otherBase := *record.Repo, record.Worktree.PendingBase.Tree, other.Worktree.PendingBase.Tree
	theirs := snapshot.Snapshot{Tree: other.Worktree.Work.Tree}
	var err error
	if !other.Finished() {
		if theirs, err = workspace.Of(r.Store, other).Peek(ctx); err != nil {
			return nil, err
		}
	}
	paths, err := repo.ChangedPaths(ctx, otherBase, theirs.Tree)
	if err != nil || len(worktree.Overlap(touched, paths)) == 0 {
		return nil, err
	}
	// The two may have begun from different commits, so theirs moves to our base first.
	moved, _, err := repo.Overlay(ctx, worktree.ThreeWay{Base: otherBase, Ours: base, Theirs: theirs.Tree})
	if err != nil {
		return nil, err
	}
	_, conflicts, err := repo.Merge(ctx, worktree.ThreeWay{Base: base, Ours: moved, Theirs: work})
	return conflicts, err
}
