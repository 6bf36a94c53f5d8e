package merge

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// checkDependencies refuses to land work without what it was built on, and to take back what
// other work was built on.
func (m *merge) checkDependencies(ctx context.Context, p *Plan) error {
	t := m.task()
	if t.Batch == nil || !p.Undo && len(t.Worktree.Dependencies) == 0 {
		return nil
	}
	members, err := batch.Load(m.store, t.Batch.ID)
	if err != nil {
		return err
	}
	if p.Undo {
		for _, other := range slices.Backward(members.Dependants(t)) {
			if len(other.Worktree.ActiveLandings()) > 0 {
				return task.Refuse(task.RefusedDependency, "%s has landed, and depends on %s", other.Label(), t.Label()).
					Do(task.ActionUndo, other.ID, "to take that back first")
			}
		}
		return nil
	}
	for _, d := range t.Worktree.Dependencies {
		if err := m.checkDependency(ctx, p, d, members.Landed(d.Task)); err != nil {
			return err
		}
	}
	return nil
}

// checkDependency goes by the other task's landings, and by content where those do not tell: it
// may have been landed by hand, rebased, or deleted.
func (m *merge) checkDependency(ctx context.Context, p *Plan, d state.Dependency, landed *state.Task) (err error) {
	t, label, there := m.task(), d.Task, false
	if other, err := m.store.Get(d.Task); err == nil {
		label = other.Label()
	}
	if landed != nil {
		active := landed.Worktree.ActiveLandings()
		i := slices.IndexFunc(active, func(l state.Landing) bool { return l.BaseAfter.Tree == d.Revision })
		if i < 0 {
			return task.Refuse(task.RefusedDependency, "%s was built on %s, which has landed in another form, in part "+
				"or as a rival", t.Label(), label).Do(task.ActionSync, t.ID, "to bring it up to date")
		}
		there, _ = m.contains(ctx, p.Onto.Commit, active[i].To.Commit)
		there = there || active[i].Target == "" && p.Target == "" && active[i].Checkout.Root == p.Checkout.Root
	}
	if !there {
		there, err = landing.HasChange(ctx, m.repo, p.Onto.Tree, landing.Change{From: d.Base, To: d.Revision})
	} else if slices.Contains(t.Batch.DependsOn, d.Task) {
		var reverted bool
		reverted, err = landing.HasChange(ctx, m.repo, p.Onto.Tree, landing.Change{From: d.Revision, To: d.Base})
		there = !reverted
	}
	if err != nil || there {
		return err
	}
	return task.Refuse(task.RefusedDependency, "%s depends on %s, whose work %s does not have", t.Label(), label, p.Place).
		Advise("merge that there first")
}
