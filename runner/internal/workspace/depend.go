package workspace

import (
	"context"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// BuildOn makes the base of a task that has not started from the work of others, each
// after those that it depends on. Where one conflicts, it changes nothing.
func (w Workspace) BuildOn(ctx context.Context, others []*store.Record) (culprit *store.Record, conflicts []string, err error) {
	wt := w.record.Worktree
	tree, parents := wt.Start.Tree, []string{wt.Start.Commit}
	var dependencies []store.Dependency
	for _, other := range others {
		// Each one's own change is merged, so what two of them share counts once.
		base, work := other.Worktree.Base, other.Decisive().After
		if base.Tree == work.Tree {
			continue
		}
		if tree, conflicts, err = w.repo.Merge(ctx, base.Tree, tree, work.Tree); err != nil || len(conflicts) > 0 {
			return other, conflicts, err
		}
		parents = append(parents, base.Commit, work.Commit)
		dependencies = append(dependencies, store.Dependency{Task: other.ID, Base: base.Tree, Revision: work.Tree})
	}
	if len(dependencies) == 0 {
		return nil, nil, nil
	}
	combined, err := w.repo.Record(ctx, tree, "The work that "+w.record.ID+" depends on", parents...)
	if err != nil {
		return nil, nil, err
	}
	wt.Base, wt.Pending, wt.Work, wt.Head, wt.Dependencies = combined, combined, combined, combined.Commit, dependencies
	return nil, nil, w.Pin(ctx)
}

// followDependencies notes, after a sync, that the task has its dependencies as they landed.
func (w Workspace) followDependencies() {
	for i, d := range w.record.Worktree.Dependencies {
		if other, err := w.store.Load(d.Task); err == nil && other.Review == task.Merged {
			if standing := other.Worktree.Standing(); len(standing) > 0 {
				w.record.Worktree.Dependencies[i].Revision = standing[len(standing)-1].Pending.Tree
			}
		}
	}
}
