package merge

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// spareUntracked leaves out of a commit the deletions of the user's untracked files, as by the agent's git clean.
// No commit could hold them.
func (m *merge) spareUntracked(ctx context.Context, found *snapshot.Snapshot) error {
	wt := m.worktree()
	deletes := slices.ContainsFunc(m.changes, func(c worktree.Change) bool { return c.Status == 'D' })
	if !deletes || m.req.Strategy == task.StrategyApply {
		return nil
	}
	untracked, err := m.repo.Added(ctx, wt.FirstHead().Tree, wt.Base.Tree)
	if err != nil || len(untracked) == 0 {
		return err
	}
	target, err := m.repo.TipOf(ctx, m.destination.TargetRef())
	if err != nil {
		return err
	}
	uncommitted, err := m.repo.Added(ctx, target.Tree, m.base)
	if err != nil {
		return err
	}
	slices.Sort(untracked)
	untracked = intersect(slices.Sorted(slices.Values(uncommitted)), untracked)
	var spared []string
	m.changes = slices.DeleteFunc(m.changes, func(c worktree.Change) bool {
		_, isUntracked := slices.BinarySearch(untracked, c.Path)
		if c.Status == 'D' && isUntracked {
			spared = append(spared, c.Path)
		}
		return c.Status == 'D' && isUntracked
	})
	if len(spared) == 0 {
		return nil
	}
	m.warn("the task deleted its copies of untracked files, and yours stay: %s", text.Some(spared))
	m.work, err = m.repo.EditTree(ctx, m.base, m.changes)
	found.Tree = m.work
	return err
}
