package review

import (
	"context"
	"errors"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// checkDependencies refuses to land work without what it was built on, and to take back
// what other work was built on.
func (m *merge) checkDependencies(ctx context.Context, a *attempt) error {
	if a.Undo {
		return m.checkDependants()
	}
	for _, d := range m.record.Worktree.Dependencies {
		if err := m.checkDependency(ctx, a, d); err != nil {
			return err
		}
	}
	return nil
}

// checkDependency goes by the other task's landings, and by content where those do not
// tell: it may have been landed by hand, rebased, or deleted.
func (m *merge) checkDependency(ctx context.Context, a *attempt, d store.Dependency) error {
	label, standing := d.Task, []store.Landing(nil)
	if other, err := m.store.Load(d.Task); err == nil {
		label, standing = other.Label(), other.Worktree.Standing()
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	i := slices.IndexFunc(standing, func(l store.Landing) bool { return l.Pending.Tree == d.Revision })
	if i < 0 && len(standing) > 0 {
		return refuse(task.RefusedDependency, nil, "%s has not landed as it was when %s started from it; land all of it, then continue_task with sync brings this task up to date", label, m.record.Label())
	}
	if i >= 0 {
		there := standing[i].Target == "" && a.Target == "" && standing[i].Checkout.Root == a.Checkout.Root
		if has, _ := m.has(ctx, a.Onto.Commit, standing[i].To.Commit); there || has {
			return nil
		}
	}
	tree, conflicts, err := m.repo.Merge(ctx, d.Base, a.Onto.Tree, d.Revision)
	if err == nil && (len(conflicts) > 0 || tree != a.Onto.Tree) {
		return refuse(task.RefusedDependency, nil, "%s depends on %s, whose work %s does not have; merge that first", m.record.Label(), label, m.reply.Target)
	}
	return err
}

func (m *merge) checkDependants() error {
	if m.record.Batch == nil {
		return nil
	}
	members, err := batch.Load(m.store, m.record.Batch.ID)
	for _, other := range slices.Backward(members) {
		builtOn := func(d store.Dependency) bool { return d.Task == m.record.ID }
		if len(other.Worktree.Standing()) > 0 && slices.ContainsFunc(other.Worktree.Dependencies, builtOn) {
			return refuse(task.RefusedDependency, nil, "%s has landed, and depends on %s; undo that first", other.Label(), m.record.Label())
		}
	}
	return err
}
