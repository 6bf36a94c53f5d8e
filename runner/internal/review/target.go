package review

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// targetName is the branch that the merge moves, or for apply the one it is aimed at.
func (m *merge) targetName() string {
	wt := m.record.Worktree
	switch {
	case m.undoes != nil:
		return cmp.Or(m.undoes.Target, wt.Target)
	case m.req.Strategy != task.StrategyBranch:
		return cmp.Or(m.req.Target, wt.Target)
	}
	published := ""
	for _, l := range wt.Standing() {
		if l.Strategy == task.StrategyBranch {
			published = l.Target
		}
	}
	return cmp.Or(m.req.Branch, published, wt.Branch, "coppice/"+strings.ReplaceAll(cmp.Or(m.record.Name, m.record.ID), " ", "-"))
}

// locate finds the branch and the checkout that the work goes to.
func (m *merge) locate(ctx context.Context, a *attempt) (err error) {
	if a.Strategy == task.StrategyApply {
		return m.locateFiles(ctx, a)
	}
	a.Target = m.targetName()
	m.reply.Target = a.Target
	if a.Strategy == task.StrategyBranch && !a.Undo {
		err = m.locateNewBranch(ctx, a)
	} else {
		a.From, err = m.tip(ctx, a.Target)
		a.Onto = a.From
	}
	if err != nil {
		return err
	}
	if a.Checkout, err = m.repo.CheckoutOf(ctx, a.Target); err != nil || a.Checkout.Root == "" {
		return err
	}
	switch own := a.Checkout.Root == m.record.Worktree.Path; {
	case own && a.Strategy == task.StrategyBranch:
		a.Checkout.Root, a.Checkout.GitDir = "", a.Checkout.CommonDir // the worktree lets go of it
	case own:
		return refuse(task.RefusedNoTarget, nil, "%s is the task's own branch; the strategy branch publishes it", a.Target)
	case a.Onto.Commit != a.From.Commit, m.store.IsWorktree(a.Checkout.Root) && a.Checkout.Root != m.repo.Root:
		return refuse(task.RefusedBusy, nil, "%s is checked out in %s", a.Target, a.Checkout.Root)
	}
	return nil
}

func (m *merge) locateFiles(ctx context.Context, a *attempt) (err error) {
	switch {
	case m.undoes != nil:
		a.Checkout = m.undoes.Checkout
		a.Checkout.StateDir = m.repo.StateDir
	case m.req.Target != "":
		a.Checkout, err = m.repo.CheckoutOf(ctx, m.req.Target)
	default:
		a.Checkout = m.repo
	}
	m.reply.Target = a.Checkout.Root
	if err == nil && !a.Checkout.Exists() {
		return refuse(task.RefusedNoTarget, nil, "there are no working files to apply to; give as target a branch that is checked out, or use squash")
	}
	return err
}

// tip returns the end of a branch that the work may go on top of.
func (m *merge) tip(ctx context.Context, branch string) (worktree.Point, error) {
	wt := m.record.Worktree
	if branch == "" {
		return worktree.Point{}, refuse(task.RefusedNoTarget, nil, "the task began on no branch; give target, or use the strategy apply")
	}
	tip, err := m.repo.Tip(ctx, branch)
	if err != nil {
		return worktree.Point{}, err
	}
	if tip == "" && m.undoes != nil {
		return worktree.Point{Tree: m.work}, nil // the landing went with its branch
	}
	if unborn := wt.Origin.Commit == "" && branch == wt.Target; tip == "" && !unborn {
		return worktree.Point{}, refuse(task.RefusedNoTarget, nil, "there is no local branch %q; give another as target", branch)
	}
	if m.req.Target == "" && m.undoes == nil {
		needed, how := wt.Upstream().Commit, "began from"
		if wt.Synced.Tip != (worktree.Point{}) {
			how = "was synced with"
		}
		if has, err := m.has(ctx, tip, needed); err != nil {
			return worktree.Point{}, err
		} else if !has {
			return worktree.Point{}, refuse(task.RefusedNoTarget, nil, "%s lacks the commit that the task %s (%.12s); give it as target to land there all the same", branch, how, needed)
		}
	}
	return m.repo.PointAt(ctx, tip)
}

// has is Contains, where "" is the beginning of all history.
func (m *merge) has(ctx context.Context, tip, commit worktree.CommitID) (bool, error) {
	if commit == "" || tip == "" {
		return commit == "", nil
	}
	return m.repo.Contains(ctx, tip, commit)
}

// locateNewBranch adds to a branch that the task published before. Any other starts
// from the task's own starting commit where that still holds, or else from the target.
func (m *merge) locateNewBranch(ctx context.Context, a *attempt) error {
	wt := m.record.Worktree
	tip, err := m.repo.Tip(ctx, a.Target)
	if err != nil {
		return err
	}
	if a.From, err = m.repo.PointAt(ctx, tip); err != nil {
		return err
	}
	if tip != "" && slices.ContainsFunc(wt.Standing(), func(l store.Landing) bool { return l.Target == a.Target }) {
		a.Onto = a.From
		return nil
	}
	// The task's own branch is rewritten, as long as all that it holds is the task's.
	own, err := m.has(ctx, wt.Work.Commit, tip)
	if err != nil {
		return err
	}
	if !own || a.Target != wt.Branch || tip == "" {
		if err := m.repo.CheckNewBranch(ctx, a.Target); err != nil {
			return refuse(task.RefusedNoTarget, nil, "%v with the argument branch", err)
		}
	}
	if m.req.Target != "" || !wt.Untouched() {
		a.Onto, err = m.tip(ctx, cmp.Or(m.req.Target, wt.Target))
		return err
	}
	a.Onto = wt.Origin
	carried, err := m.repo.ChangedPaths(ctx, wt.Origin.Tree, wt.Start.Tree)
	if overlap := intersect(pathsOf(m.changes), carried); len(overlap) > 0 {
		return refuse(task.RefusedDirtyOverlap, overlap, "the task built on uncommitted work in %s; commit that and give target, or use the strategy apply", text.Some(overlap))
	}
	return err
}

// checkPublished keeps a later turn from landing without the work that it builds on,
// where that has only gone to a pull request's branch.
func (m *merge) checkPublished(ctx context.Context, a *attempt) error {
	published := m.record.Worktree.Published()
	if len(published) == 0 || a.Undo || a.Strategy == task.StrategyBranch {
		return nil
	}
	first, last := published[0], published[len(published)-1]
	tree, conflicts, err := m.repo.Merge(ctx, worktree.ThreeWay{Base: first.PendingWas.Tree, Ours: a.Onto.Tree, Theirs: last.Pending.Tree})
	switch {
	case err != nil || tree == a.Onto.Tree:
	case len(conflicts) > 0:
		m.warn("the task's earlier work went to %s, and whether %s has it is unsure", last.Target, m.reply.Target)
	default:
		return refuse(task.RefusedNoTarget, nil, "the task's earlier work is only on %s; add to that with the strategy branch, or merge it first, or make it pending again by merge_task with undo", last.Target)
	}
	return err
}

// look snapshots the target's checkout, if it has one.
func (m *merge) look(ctx context.Context, checkout worktree.Repo, a *attempt) (err error) {
	if checkout.Root == "" {
		return nil
	}
	if operation, err := checkout.OperationInProgress(ctx); err != nil {
		return err
	} else if operation != "" {
		return refuse(task.RefusedBusy, nil, "%s is in the middle of a %s; finish or abort that first", checkout.Root, operation)
	}
	if a.Target != "" {
		a.files, err = snapshot.ReadFiles(ctx, checkout)
		return err
	}
	if a.files, err = m.space.WorkingFiles(ctx, checkout); err != nil {
		return err
	}
	a.From, a.Onto = worktree.Point{Tree: a.files.Tree}, worktree.Point{Commit: a.files.Head, Tree: a.files.Tree}
	return nil
}
