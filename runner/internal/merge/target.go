package merge

import (
	"cmp"
	"context"
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// chooseDestination takes the request's target, or else the task's.
func (m *merge) chooseDestination(ctx context.Context) (err error) {
	m.destination = m.worktree().Destination
	landsOnTarget := m.req.Strategy != task.StrategyApply && m.req.Strategy != task.StrategyBranch
	if m.req.Target != "" {
		if m.destination, err = m.space.FindDestination(ctx, m.req.Target); err != nil {
			return err
		}
	}
	if m.destination.TargetFiles = false; landsOnTarget {
		m.reply.Target = m.destination.Target
	}
	return nil
}

// withSyncTarget adds a target to a refusal's advice to sync.
func withSyncTarget(err error, target string) error {
	if target == "" || !task.IsRefusal(err) {
		return err
	}
	problem := *task.AsProblem(err)
	problem.Next = slices.Clone(problem.Next)
	for i := range problem.Next {
		if next := &problem.Next[i]; next.Action == task.ActionSync {
			next.Argument, next.Value = "target", target
		}
	}
	return &problem
}

// locate finds the branch and the checkout that the work goes to.
func (m *merge) locate(ctx context.Context, p *Plan) (err error) {
	if p.Strategy == task.StrategyApply {
		return m.locateFiles(ctx, p)
	}
	wt := m.worktree()
	if !p.Undo {
		p.NewTarget = m.destination
	}
	if m.destination.TargetRef() != wt.TargetRef() {
		p.SyncWith = m.destination.Target
	}
	switch {
	case p.Undo:
		err = m.locateUndo(ctx, p)
	case p.Strategy == task.StrategyBranch:
		err = m.locateNewBranch(ctx, p)
	case m.destination.RemoteTarget:
		err = m.locateLocalBranch(ctx, p)
	default:
		p.Target = m.destination.Target
		p.From, err = m.targetTip(ctx)
		p.Onto = p.From
	}
	if p.Place = cmp.Or(p.Place, p.Target); err != nil {
		return err
	}
	if p.Target == wt.Branch && p.Strategy != task.StrategyBranch && len(wt.ActiveLandings()) == 0 {
		return task.Refuse(task.RefusedNoTarget, "%s is the task's own branch", p.Target).
			Give("strategy", string(task.StrategyBranch), "to publish it")
	}
	if p.Checkout, err = m.repo.CheckoutOf(ctx, p.Target); err != nil || p.Checkout.Root == "" {
		return err
	}
	rewrites := p.Strategy == task.StrategyBranch && p.Onto.Commit != p.From.Commit
	if rewrites || m.store.IsWorktree(p.Checkout.Root) && p.Checkout.Root != m.repo.Root {
		return task.Refuse(task.RefusedBusy, "%s is checked out in %s", p.Target, p.Checkout.Root)
	}
	return nil
}

func (m *merge) locateUndo(ctx context.Context, p *Plan) (err error) {
	p.Target = m.undoes.Target
	if p.From, err = m.repo.Tip(ctx, p.Target); p.From.Commit == "" {
		p.From.Tree = m.work // the landing was deleted with its branch
	}
	p.Onto = p.From
	return err
}

// targetTip returns the end of the target, if the work may go on top of that.
func (m *merge) targetTip(ctx context.Context) (none worktree.Point, err error) {
	wt, name := m.worktree(), m.destination.Target
	if name == "" {
		return none, task.Refuse(task.RefusedNoTarget, "the task began on no branch").
			Give("target", "", "").Give("strategy", string(task.StrategyApply), "")
	}
	tip, err := m.repo.TipOf(ctx, m.destination.TargetRef())
	switch unborn := wt.Origin.Commit == "" && name == wt.Target; {
	case err != nil:
		return none, err
	case tip.Commit == "" && !unborn:
		return none, task.Refuse(task.RefusedNoTarget, "there is no branch %q", name).Give("target", "", "to name another")
	case m.req.Target != "":
		return tip, nil
	}
	if fits, err := m.fits(ctx, tip.Commit); err != nil || fits {
		return tip, err
	}
	problem := task.Refuse(task.RefusedNoTarget, "%s lacks the commit that the task builds on (%.12s)",
		name, wt.Upstream().Commit)
	if wt.BaseMoves.OffTarget {
		problem = problem.Advise("the agent took that in, so fetch, pull or merge it first")
	}
	return none, problem.Do(task.ActionSync, m.task().ID, "to put the work on "+name+" as it is").
		Give("target", name, "to land there all the same")
}

// fits reports whether the work may go on top of tip. It may if tip contains the commit that the task builds on, or
// else the commit that the task's last landing was put on.
func (m *merge) fits(ctx context.Context, tip worktree.CommitID) (bool, error) {
	needed := m.worktree().Upstream().Commit
	for _, l := range slices.Backward(m.worktree().Landings) {
		if !l.Undo && l.To.Commit == needed { // it was synced with its own landing, which an undo may have removed
			needed = l.Onto.Commit
		}
	}
	has, err := m.contains(ctx, tip, needed)
	active := m.worktree().ActiveLandings()
	if err != nil || has || len(active) == 0 {
		return has, err
	}
	last := active[len(active)-1]
	if last.BaseAfter != m.worktree().PendingBase || last.Onto.Commit == "" {
		return false, nil
	}
	return m.contains(ctx, tip, last.Onto.Commit)
}

// locateLocalBranch lands work for a remote-tracking target on the local branch that stands for it, since only a
// push can move the target. If that branch is merely behind, it catches up in the same move.
func (m *merge) locateLocalBranch(ctx context.Context, p *Plan) error {
	name := m.destination.Target
	publish := func(problem *task.Problem) error {
		return problem.Give("strategy", string(task.StrategyBranch), "for a pull request").
			Give("target", "", "to name a local branch")
	}
	remote, err := m.targetTip(ctx)
	if err != nil {
		return err
	}
	if p.Target, err = m.repo.LocalBranch(ctx, name); err != nil {
		return err
	}
	if p.Target == "" {
		return publish(task.Refuse(task.RefusedNoTarget, "only a push can move %s, and no local branch stands for it", name))
	}
	if p.From, err = m.repo.Tip(ctx, p.Target); err != nil {
		return err
	}
	behind, err := m.contains(ctx, remote.Commit, p.From.Commit)
	if err != nil {
		return err
	}
	if behind {
		if p.Onto, p.Place = remote, name; p.From != remote {
			p.warn("%s is behind %s, and catches up with it as the work lands", p.Target, name)
		}
		return nil
	}
	p.Onto, p.SyncWith = p.From, p.Target
	if fits, err := m.fits(ctx, p.From.Commit); err != nil || fits {
		return err
	}
	return publish(task.Refuse(task.RefusedNoTarget, "%s has diverged from %s, and lacks commits that the task builds on",
		p.Target, name).Advise("pull first"))
}

// contains is Repo.Contains, where "" is the beginning of all history.
func (m *merge) contains(ctx context.Context, tip, commit worktree.CommitID) (bool, error) {
	if commit == "" || tip == "" {
		return commit == "", nil
	}
	return m.repo.Contains(ctx, tip, commit)
}
