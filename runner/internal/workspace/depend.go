package workspace

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// BuildOn makes the base of a task that has not started from the work of others, each
// after those that it depends on. Where one conflicts, it changes nothing.
func (w Workspace) BuildOn(ctx context.Context, others []*store.Record) (culprit *store.Record, conflicts []string, err error) {
	wt := w.record.Worktree
	tree, parents := wt.Start.Tree, []worktree.CommitID{wt.Start.Commit}
	var dependencies []store.Dependency
	// One that was synced with another's work fits only after it, so each gets more tries.
	for rest, passedOver := slices.Clone(others), 0; len(rest) > 0; rest = rest[1:] {
		theirs := rest[0].Worktree
		next, conflicts, err := w.addWork(ctx, tree, theirs)
		switch {
		case err != nil:
			return nil, nil, err
		case len(conflicts) > 0 && passedOver == len(rest):
			return rest[0], conflicts, nil
		case len(conflicts) > 0:
			rest, passedOver = append(rest, rest[0]), passedOver+1
			continue
		}
		tree, passedOver = next, 0
		if theirs.Base.Tree != theirs.Work.Tree {
			parents = append(parents, theirs.Base.Commit, theirs.Work.Commit)
			dependencies = append(dependencies, store.Dependency{Task: rest[0].ID, Base: theirs.Base.Tree, Revision: theirs.Work.Tree})
		}
	}
	if len(dependencies) == 0 {
		return nil, nil, nil
	}
	combined, err := w.repo.InternalCommit(ctx, tree, "The work that "+w.record.ID+" depends on", parents...)
	if err != nil {
		return nil, nil, err
	}
	wt.Base, wt.Pending, wt.Work, wt.Head, wt.Dependencies = combined, combined, combined, combined.Commit, dependencies
	return nil, nil, w.Pin(ctx)
}

// addWork merges into tree a task's own changes, landed and pending, without what it
// started from or was synced with.
func (w Workspace) addWork(ctx context.Context, tree worktree.TreeID, theirs *store.Worktree) (_ worktree.TreeID, conflicts []string, err error) {
	for _, change := range append(theirs.Standing(), store.Landing{PendingWas: theirs.Pending, Pending: theirs.Work}) {
		if tree, conflicts, err = w.repo.Merge(ctx, worktree.ThreeWay{Base: change.PendingWas.Tree, Ours: tree, Theirs: change.Pending.Tree}); err != nil || len(conflicts) > 0 {
			break
		}
	}
	return tree, conflicts, err
}

// asLanded is for a sync. It returns the pending base without each dependency that has
// landed in another form, in part or as a rival, and the dependencies as they landed.
func (w Workspace) asLanded(ctx context.Context) (tree worktree.TreeID, dependencies []store.Dependency, err error) {
	tree, dependencies = w.record.Worktree.Pending.Tree, slices.Clone(w.record.Worktree.Dependencies)
	if len(dependencies) == 0 {
		return tree, nil, nil
	}
	members, err := batch.Load(w.store, w.record.Batch.ID)
	if err != nil {
		return "", nil, err
	}
	for i, d := range slices.Backward(dependencies) {
		landed := members.Landed(d.Task)
		if landed == nil {
			continue
		}
		standing := landed.Worktree.Standing()
		if last := standing[len(standing)-1]; last.Strategy != task.StrategyBranch && last.Pending.Tree != d.Revision {
			if tree, _, err = w.repo.Overlay(ctx, worktree.ThreeWay{Base: d.Revision, Ours: tree, Theirs: d.Base}); err != nil {
				return "", nil, err
			}
			dependencies[i] = store.Dependency{Task: landed.ID, Base: landed.Worktree.Base.Tree, Revision: last.Pending.Tree}
		}
	}
	return tree, dependencies, nil
}
