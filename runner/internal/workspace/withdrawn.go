package workspace

import (
	"context"
	"slices"

	"github.com/coppice/coppice/worktree"
)

// A sync withdraws the changes of commits that the agent took in and the target lacks. The commits stay in the
// agent's history, so git will not bring those changes again. Only a later sync can.

// syncParents returns the parents for the commit that brings the target's tip into the agent's history. They have
// all commits that its tree accounts for, withdrawn ones too. The tip comes last.
func (w Workspace) syncParents(fork, tip worktree.CommitID) []worktree.CommitID {
	parents := []worktree.CommitID{fork}
	if f := w.worktree().BaseMoves; f.OffTarget {
		parents = append(parents, f.Tips...)
	}
	return append(slices.DeleteFunc(parents, func(c worktree.CommitID) bool { return c == tip }), tip)
}

// upstreamAsTaken returns the upstream's tree, but with the files of withdrawn commits as the last sync found them.
func (w Workspace) upstreamAsTaken(ctx context.Context) (worktree.TreeID, error) {
	wt := w.worktree()
	upstream := wt.Upstream()
	if wt.Synced.Base == "" || !slices.Contains(wt.BaseMoves.Foreign(), upstream.Commit) {
		return upstream.Tree, nil
	}
	parents, err := w.repo.Parents(ctx, wt.Synced.Base)
	if err != nil || len(parents) == 0 {
		return upstream.Tree, err
	}
	synced, err := w.repo.PointAt(ctx, parents[len(parents)-1])
	if err != nil {
		return "", err
	}
	taken, err := w.sharedTree(ctx, upstream.Commit, synced.Commit)
	if err != nil {
		return "", err
	}
	inHistory, err := w.sharedTree(ctx, upstream.Commit, wt.Synced.Base)
	if err != nil {
		return "", err
	}
	withdrawn, err := w.repo.ChangedPaths(ctx, taken, inHistory)
	if err != nil {
		return "", err
	}
	return w.repo.TakePaths(ctx, worktree.TakeRequest{Into: upstream.Tree, From: taken, Paths: withdrawn})
}

// gainWithdrawn adds the commits that a sync had withdrawn, if a rebase has put them back in the files by dropping the
// sync's own commits. The user may have removed them from the target, and they must not return as the task's work.
func (m *baseMove) gainWithdrawn(ctx context.Context) error {
	withdrawn, err := m.withdrawnByLostSyncs(ctx)
	if err != nil {
		return err
	}
	base := m.base
	for _, c := range withdrawn {
		change, err := m.changeOf(ctx, c.Commit)
		if err != nil {
			return err
		}
		change.Ours = base
		merged, conflicts, err := m.w.repo.Merge(ctx, change)
		if err != nil {
			return err
		}
		if len(conflicts) == 0 {
			base = merged
		}
	}
	if base == m.base {
		return nil
	}
	e, err := m.w.evidenceOf(ctx, m.base, base, m.work)
	if m.next.ByContent = true; !e.missing {
		m.base = base
	}
	return err
}

// withdrawnByLostSyncs returns those commits, oldest first.
func (m *baseMove) withdrawnByLostSyncs(ctx context.Context) (withdrawn []worktree.Ancestor, err error) {
	if m.w.worktree().HasUndone() {
		return nil, nil // a landing that was undone has left the target too, and is work again
	}
	internal := commitSet{}
	for _, c := range slices.Backward(m.lost) {
		last := len(c.Parents) - 1
		if internal[c.Commit] = c.Internal; !c.Internal || c.Subject != syncMessage || last < 0 ||
			internal[c.Parents[last]] {
			continue
		}
		// If the agent had rebased off the commit that it began on, the parents lack what it took in.
		accounted := slices.Concat(c.Parents[:last], m.was.Earlier)
		if len(accounted) == 0 {
			continue
		}
		beyondTarget, err := m.w.repo.Ancestry(ctx, accounted, c.Parents[last])
		if err != nil {
			return nil, err
		}
		for _, a := range slices.Backward(beyondTarget) {
			if !a.Internal && !m.made[a.Commit] && len(a.Parents) == 1 {
				withdrawn = append(withdrawn, a)
			}
		}
	}
	return withdrawn, nil
}
