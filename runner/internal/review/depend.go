package review

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// checkDependencies refuses to land work without what it was built on, and to take back
// what other work was built on.
func (m *merge) checkDependencies(ctx context.Context, a *attempt) error {
	if a.Undo {
		return m.checkDependants()
	}
	if len(m.record.Worktree.Dependencies) == 0 {
		return nil
	}
	members, err := batch.Load(m.store, m.record.Batch.ID)
	if err != nil {
		return err
	}
	for _, d := range m.record.Worktree.Dependencies {
		if err := m.checkDependency(ctx, a, d, members.Landed(d.Task)); err != nil {
			return err
		}
	}
	return nil
}

// checkDependency goes by the other task's landings, and by content where those do not
// tell: it may have been landed by hand, rebased, or deleted.
func (m *merge) checkDependency(ctx context.Context, a *attempt, d store.Dependency, landed *store.Record) error {
	label, there := d.Task, false
	if other, err := m.store.Load(d.Task); err == nil {
		label = other.Label()
	}
	if landed != nil {
		standing := landed.Worktree.Standing()
		i := slices.IndexFunc(standing, func(l store.Landing) bool { return l.Pending.Tree == d.Revision })
		if i < 0 {
			return refuse(task.RefusedDependency, nil, "%s was built on %s, which has landed in another form, in part or as a rival; continue_task with sync brings it up to date", m.record.Label(), label)
		}
		there, _ = m.has(ctx, a.Onto.Commit, standing[i].To.Commit)
		there = there || standing[i].Target == "" && a.Target == "" && standing[i].Checkout.Root == a.Checkout.Root
	}
	var err error
	if !there {
		there, err = m.hasChange(ctx, a, d.Base, d.Revision)
	} else if slices.Contains(m.record.Batch.DependsOn, d.Task) {
		var reverted bool
		reverted, err = m.hasChange(ctx, a, d.Revision, d.Base)
		there = !reverted
	}
	if err == nil && !there {
		return refuse(task.RefusedDependency, nil, "%s depends on %s, whose work %s does not have; merge that there first", m.record.Label(), label, m.reply.Target)
	}
	return err
}

// hasChange reports whether the target already has all that leads from one tree to another.
func (m *merge) hasChange(ctx context.Context, a *attempt, from, to worktree.TreeID) (bool, error) {
	tree, conflicts, err := m.repo.Merge(ctx, worktree.ThreeWay{Base: from, Ours: a.Onto.Tree, Theirs: to})
	return len(conflicts) == 0 && tree == a.Onto.Tree, err
}

func (m *merge) checkDependants() error {
	if m.record.Batch == nil {
		return nil
	}
	members, err := batch.Load(m.store, m.record.Batch.ID)
	for _, other := range slices.Backward(members.Dependants(m.record)) {
		if len(other.Worktree.Standing()) > 0 {
			return refuse(task.RefusedDependency, nil, "%s has landed, and depends on %s; undo that first", other.Label(), m.record.Label())
		}
	}
	return err
}
