package merge

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// targetBranch is the branch that the merge moves, or for apply the one that it is aimed at.
func (m *merge) targetBranch() string {
	t, wt := m.task(), m.worktree()
	switch {
	case m.undoes != nil:
		return cmp.Or(m.undoes.Target, wt.Target)
	case m.req.Strategy != task.StrategyBranch:
		return cmp.Or(m.req.Target, wt.Target)
	}
	published := ""
	for _, l := range wt.ActiveLandings() {
		if l.Strategy == task.StrategyBranch {
			published = l.Target
		}
	}
	return cmp.Or(m.req.Branch, published, wt.Branch, "coppice/"+strings.ReplaceAll(cmp.Or(t.Name, t.ID), " ", "-"))
}

// locate finds the branch and the checkout that the work goes to.
func (m *merge) locate(ctx context.Context, p *Plan) (err error) {
	if p.Strategy == task.StrategyApply {
		return m.locateFiles(ctx, p)
	}
	p.Target = m.targetBranch()
	p.Place = p.Target
	if p.Strategy == task.StrategyBranch && !p.Undo {
		err = m.locateNewBranch(ctx, p)
	} else {
		p.From, err = m.tip(ctx, p.Target)
		p.Onto = p.From
	}
	if err != nil {
		return err
	}
	if p.Target == m.worktree().Branch && p.Strategy != task.StrategyBranch && len(m.worktree().ActiveLandings()) == 0 {
		return task.Refuse(task.RefusedNoTarget, "%s is the task's own branch", p.Target).
			Give("strategy", string(task.StrategyBranch), "to publish it")
	}
	if p.Checkout, err = m.repo.CheckoutOf(ctx, p.Target); err != nil || p.Checkout.Root == "" {
		return err
	}
	if p.Onto.Commit != p.From.Commit || m.store.IsWorktree(p.Checkout.Root) && p.Checkout.Root != m.repo.Root {
		return task.Refuse(task.RefusedBusy, "%s is checked out in %s", p.Target, p.Checkout.Root)
	}
	return nil
}

func (m *merge) locateFiles(ctx context.Context, p *Plan) (err error) {
	p.Method, p.Checkout = WriteFiles, m.repo
	if m.undoes != nil {
		p.Checkout = m.undoes.Checkout
		p.Checkout.StateDir = m.repo.StateDir
	} else if m.req.Target != "" {
		if p.Checkout, err = m.repo.CheckoutOf(ctx, m.req.Target); err != nil {
			return err
		}
	}
	if p.Place = p.Checkout.Root; !p.Checkout.Exists() {
		return task.Refuse(task.RefusedNoTarget, "there are no working files to apply to").
			Give("target", "", "to name a branch that is checked out").Give("strategy", string(task.StrategySquash), "")
	}
	return nil
}

// tip returns the end of a branch that the work may go on top of.
func (m *merge) tip(ctx context.Context, branch string) (none worktree.Point, err error) {
	wt := m.worktree()
	if branch == "" {
		return none, task.Refuse(task.RefusedNoTarget, "the task began on no branch").
			Give("target", "", "").Give("strategy", string(task.StrategyApply), "")
	}
	tip, err := m.repo.Tip(ctx, branch)
	switch unborn := wt.Origin.Commit == "" && branch == wt.Target; {
	case err != nil:
		return none, err
	case tip.Commit == "" && m.undoes != nil:
		return worktree.Point{Tree: m.work}, nil // the landing was deleted with its branch
	case tip.Commit == "" && !unborn:
		return none, task.Refuse(task.RefusedNoTarget, "there is no local branch %q", branch).
			Give("target", "", "to name another")
	case m.req.Target != "" || m.undoes != nil:
		return tip, nil
	}
	needed, how := wt.Upstream().Commit, "began from"
	if wt.Synced.Tip != none {
		how = "was synced with"
	}
	has, err := m.contains(ctx, tip.Commit, needed)
	if err != nil {
		return none, err
	}
	if !has {
		return none, task.Refuse(task.RefusedNoTarget, "%s lacks the commit that the task %s (%.12s)", branch, how, needed).
			Give("target", branch, "to land there all the same")
	}
	return tip, nil
}

// contains is Repo.Contains, where "" is the beginning of all history.
func (m *merge) contains(ctx context.Context, tip, commit worktree.CommitID) (bool, error) {
	if commit == "" || tip == "" {
		return commit == "", nil
	}
	return m.repo.Contains(ctx, tip, commit)
}

// locateNewBranch adds to a branch that the task published before. Any other starts from the
// commit that the task began from, while that is still its base, or else from the target.
func (m *merge) locateNewBranch(ctx context.Context, p *Plan) (err error) {
	if p.From, err = m.repo.Tip(ctx, p.Target); err != nil {
		return err
	}
	wt, tip := m.worktree(), p.From.Commit
	if tip != "" && slices.ContainsFunc(wt.ActiveLandings(), func(l state.Landing) bool { return l.Target == p.Target }) {
		p.Onto = p.From
		return nil
	}
	// The task's own branch is rewritten, as long as all that it holds is the task's.
	own, err := m.space.OwnsBranch(ctx, tip)
	if err != nil {
		return err
	}
	if !own || p.Target != wt.Branch || tip == "" {
		if err := m.repo.CheckNewBranch(ctx, p.Target); err != nil {
			return task.Refuse(task.RefusedNoTarget, "%v", err).Give("branch", "", "to choose another name")
		}
	}
	if m.req.Target != "" || !wt.AtFirstBase() {
		p.Onto, err = m.tip(ctx, cmp.Or(m.req.Target, wt.Target))
		return err
	}
	p.Onto = wt.Origin
	carried, err := m.repo.ChangedPaths(ctx, wt.Origin.Tree, wt.Start.Tree)
	if overlap := intersect(pathsOf(m.changes), carried); len(overlap) > 0 {
		return task.Refuse(task.RefusedDirtyOverlap, "the task built on uncommitted work in %s", text.Some(overlap)).
			At(overlap).Give("target", "", "once you have committed that").Give("strategy", string(task.StrategyApply), "")
	}
	return err
}

// readCheckout snapshots the target's checkout. It returns nil if there is none.
func (m *merge) readCheckout(ctx context.Context, checkout worktree.Repo, method Method) (*snapshot.Files, error) {
	if checkout.Root == "" {
		return nil, nil
	}
	operation, err := checkout.OperationInProgress(ctx)
	switch {
	case err != nil:
		return nil, err
	case operation != "":
		return nil, task.Refuse(task.RefusedBusy, "%s is in the middle of a %s; finish or abort that first",
			checkout.Root, operation)
	case method == WriteFiles:
		return m.space.WorkingFiles(ctx, checkout)
	}
	return snapshot.ReadFiles(ctx, checkout)
}
