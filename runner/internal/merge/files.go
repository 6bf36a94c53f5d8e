package merge

import (
	"context"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// locateFiles finds the checkout that an apply, or its undo, writes to.
func (m *merge) locateFiles(ctx context.Context, p *Plan) (err error) {
	p.Method = WriteFiles
	if p.Checkout, err = m.checkoutToApplyTo(ctx); err != nil {
		return err
	}
	p.Checkout.StateDir, p.Place = m.repo.StateDir, p.Checkout.Root
	if !p.Checkout.Exists() {
		return task.Refuse(task.RefusedNoTarget, "there are no working files to apply to").
			Give("target", "", "to name a branch that is checked out").Give("strategy", string(task.StrategySquash), "")
	}
	if p.Undo {
		return nil
	}
	p.NewTarget.TargetFiles = true
	if p.NewTarget.Target, err = p.Checkout.Branch(ctx); err != nil {
		return err
	}
	synced, hasFiles, err := m.space.FilesOf(ctx, m.worktree().Destination)
	if !hasFiles || synced.Root != p.Checkout.Root {
		p.SyncWith = p.Checkout.Root
	}
	return err
}

// checkoutToApplyTo returns the checkout that the request names, or that has the task's earlier work, or else the
// one that the task came from.
func (m *merge) checkoutToApplyTo(ctx context.Context) (worktree.Repo, error) {
	if m.undoes != nil {
		return m.undoes.Checkout, nil
	}
	var last state.Landing
	for _, l := range m.worktree().ActiveLandings() {
		if l.Strategy != task.StrategyBranch {
			last = l
		}
	}
	switch named := m.req.Target != "" || m.worktree().TargetFiles; {
	case m.req.Target == "" && last.Strategy == task.StrategyApply:
		return last.Checkout, nil
	case named && m.destination.RemoteTarget:
		local, err := m.repo.LocalBranch(ctx, m.destination.Target)
		if err != nil {
			return worktree.Repo{}, err
		}
		return m.repo.CheckoutOf(ctx, local)
	case named && m.destination.Target != "":
		return m.repo.CheckoutOf(ctx, m.destination.Target)
	case named || last.Target == "" || !m.repo.Exists():
		return m.repo, nil
	}
	if has, err := m.repo.Contains(ctx, "HEAD", last.To.Commit); err != nil || has {
		return m.repo, err
	}
	return m.repo.CheckoutOf(ctx, last.Target)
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
