package merge

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// checkDependencies refuses to land work without what it was built on, and to take back what
// other work was built on.
func (m *merge) checkDependencies(ctx context.Context, p *Plan) error {
	t := m.task()
	if t.DependencyBatch() == "" || !p.Undo && len(t.Worktree.Dependencies) == 0 {
		return nil
	}
	members, err := m.space.Batch()
	if err != nil {
		return err
	}
	if p.Undo {
		return m.checkDependants(ctx, p, members.Dependants(t))
	}
	for _, member := range members { // these copies are never saved
		if l, stacked := m.beneath[member.ID]; stacked {
			member.Worktree.AddLanding(l)
		}
	}
	for _, d := range t.Worktree.Dependencies {
		if err := m.checkDependency(ctx, p, d, members.Landed(d.Task)); err != nil {
			return err
		}
	}
	return nil
}

// checkDependants refuses an undo while work that was built on the landing is on the same target.
func (m *merge) checkDependants(ctx context.Context, p *Plan, dependants batch.Members) error {
	for _, other := range slices.Backward(dependants) {
		for _, l := range other.Worktree.ActiveLandings() {
			rests, err := m.restsOnLanding(ctx, p, other, l)
			if err != nil {
				return err
			}
			if rests {
				return task.Refuse(task.RefusedDependency, "%s has landed, and depends on %s", other.Label(), m.task().Label()).
					Do(task.ActionUndo, other.ID, "to take that back first")
			}
		}
	}
	return nil
}

// restsOnLanding reports whether l, a landing of a dependant, needs the one that is to be undone. In doubt it does.
func (m *merge) restsOnLanding(ctx context.Context, p *Plan, dependant *state.Task, l state.Landing) (bool, error) {
	active := m.worktree().ActiveLandings()
	for _, earlier := range active[:len(active)-1] {
		if slices.ContainsFunc(dependant.Worktree.Dependencies,
			func(d state.Dependency) bool { return d.Revision == earlier.BaseAfter.Tree }) {
			return false, nil
		}
	}
	lacks := func(tree worktree.TreeID, l state.Landing) (bool, error) {
		return landing.HasChange(ctx, m.repo, tree, landing.Change{From: l.BaseAfter.Tree, To: l.BaseBefore.Tree})
	}
	if builtWithout, err := lacks(l.BaseBefore.Tree, *m.undoes); err != nil || builtWithout {
		return false, err
	}
	gone, err := lacks(p.Onto.Tree, l)
	return !gone, err
}

// checkDependency goes by the other task's landings, and by content where those do not tell: it
// may have been landed by hand, rebased, or deleted.
func (m *merge) checkDependency(ctx context.Context, p *Plan, d state.Dependency, landed *state.Task) (err error) {
	t, label, there, revised := m.task(), d.Task, false, false
	if other, err := m.store.Get(d.Task); err == nil {
		label, revised = other.Label(), other.Worktree.Work.Tree != d.Revision
	}
	// If it was built on a follow-up that is still pending, the earlier landings tell nothing.
	if landed != nil && (!landed.Worktree.EditedSinceLanding || landed.Worktree.Work.Tree != d.Revision) {
		active := landed.Worktree.ActiveLandings()
		i := slices.IndexFunc(active, func(l state.Landing) bool {
			return l.BaseAfter.Tree == d.Revision || landed.Worktree.BeforeHooks(l.BaseAfter.Tree) == d.Revision
		})
		if i < 0 {
			return task.Refuse(task.RefusedDependency, "%s was built on %s, which has landed in another form, in part "+
				"or as a rival", t.Label(), label).Do(task.ActionSyncAlone, t.ID, "to bring it up to date")
		}
		there, _ = m.contains(ctx, p.Onto.Commit, active[i].To.Commit)
		there = there || active[i].Target == "" && p.Target == "" && active[i].Checkout.Root == p.Checkout.Root
	}
	if !there {
		there, err = landing.HasChange(ctx, m.repo, p.Onto.Tree, landing.Change{From: d.Base, To: d.Revision})
	} else if t.Batch != nil && slices.Contains(t.Batch.DependsOn, d.Task) {
		var reverted bool
		reverted, err = landing.HasChange(ctx, m.repo, p.Onto.Tree, landing.Change{From: d.Revision, To: d.Base})
		there = !reverted
	}
	if err != nil || there {
		return err
	}
	problem := task.Refuse(task.RefusedDependency, "%s depends on %s, whose work %s does not have", t.Label(), label, p.Place)
	if landed == nil && revised {
		return problem.Do(task.ActionSyncAlone, t.ID, "to build on that work as it is now")
	}
	if landed == nil && p.Target == t.Worktree.Target {
		return problem.Do(task.ActionMerge, d.Task, "first")
	}
	return adviseLanding(problem, p, landed)
}

// adviseLanding says how to get a dependency's work onto a plan's target. landed is nil if it has not landed anywhere.
func adviseLanding(problem *task.Problem, p *Plan, landed *state.Task) error {
	if landed == nil || landed.Worktree.HasWork() {
		return problem.Advise("merge that there first")
	}
	active := landed.Worktree.ActiveLandings()
	if branch := active[len(active)-1].Target; branch != "" && branch != p.Target {
		problem = problem.Give("target", branch, "to build on the branch that has it")
	}
	return problem.Do(task.ActionUndo, landed.ID, "so that it can land again")
}
