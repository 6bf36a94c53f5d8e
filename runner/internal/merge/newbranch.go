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
)

// newBranchName is the branch that the strategy branch makes, or adds to.
func (m *merge) newBranchName() string {
	t, published := m.task(), ""
	for _, l := range t.Worktree.ActiveLandings() {
		if l.Strategy == task.StrategyBranch {
			published = l.Target
		}
	}
	byDefault := "coppice/" + strings.ReplaceAll(cmp.Or(t.Name, t.ID), " ", "-")
	return cmp.Or(m.req.Branch, published, t.Worktree.Branch, byDefault)
}

// locateNewBranch adds to a branch that the task published before. Any other starts from the
// commit that the task began from, while that is still its base, or else from the target.
func (m *merge) locateNewBranch(ctx context.Context, p *Plan) (err error) {
	p.Target = m.newBranchName()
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
		p.Onto, err = m.targetTip(ctx)
		return err
	}
	if p.Onto, err = m.startingPoint(ctx); err != nil {
		return err
	}
	if p.Onto != wt.Origin {
		p.warn("%s no longer has the commit that the task began from, so the branch starts from its tip", wt.Target)
		return nil
	}
	carried, err := m.repo.ChangedPaths(ctx, wt.Origin.Tree, wt.Start.Tree)
	if overlap := worktree.Intersect(worktree.PathsOf(m.changes), carried); len(overlap) > 0 {
		return task.Refuse(task.RefusedDirtyOverlap, "the task built on uncommitted work in %s", text.Some(overlap)).
			At(overlap).Give("target", "", "once you have committed that").Give("strategy", string(task.StrategyApply), "")
	}
	return err
}

// startingPoint returns the commit that the task began from, or the target's tip if the user has since taken that
// commit out of their history.
func (m *merge) startingPoint(ctx context.Context) (worktree.Point, error) {
	wt := m.worktree()
	tip, err := m.repo.TipOf(ctx, m.destination.TargetRef())
	if err != nil || tip.Commit == "" {
		return wt.Origin, err
	}
	if has, err := m.contains(ctx, tip.Commit, wt.Origin.Commit); err != nil || has {
		return wt.Origin, err
	}
	if !wt.BaseNamed {
		return tip, nil
	}
	// A base such as a tag need never have been on the target.
	refs, err := m.repo.RefsWith(ctx, wt.Origin.Commit)
	if slices.ContainsFunc(refs, func(ref string) bool { return ref != "refs/heads/"+wt.Branch }) {
		return wt.Origin, err
	}
	return tip, err
}
