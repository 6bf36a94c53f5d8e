package workspace

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// The pending base follows the agent's history: it gains what came from elsewhere, and loses what the agent left
// behind, so that neither counts as work. History says which commits those are. Where it can mislead, as after a
// soft reset, the files must bear it out.

// positionFor returns the position that fits a snapshot of the worktree, and how it came about. It stores nothing.
func (w Workspace) positionFor(ctx context.Context, found snapshot.Snapshot) (state.BasePosition, state.BaseMoves, error) {
	byHistory, followed, err := w.followHead(ctx, found)
	if err != nil {
		return byHistory, followed, err
	}
	position, err := w.withoutSetupLocks(ctx, byHistory, found.Tree)
	if followed.To == byHistory {
		followed.To = position
	}
	return position, followed, err
}

// followHead is the part of positionFor that history decides. It starts no git unless HEAD has moved or a merge is
// under way.
func (w Workspace) followHead(ctx context.Context, found snapshot.Snapshot) (state.BasePosition, state.BaseMoves, error) {
	wt, checkout := w.worktree(), w.Checkout()
	f, head := wt.BaseMoves, cmp.Or(found.Head, wt.Head)
	if f.To != wt.BasePosition() {
		f = startOver(wt)
	}
	if head == wt.Head && found.Tree == wt.Work.Tree {
		return wt.BasePosition(), wt.BaseMoves, nil
	}
	merging := checkout.MergeHeads()
	if head == wt.Head && len(merging) == 0 && !f.ByContent && checkout.SquashHead() == "" {
		return wt.BasePosition(), wt.BaseMoves, nil
	}
	m := baseMove{w: w, was: f, work: found.Tree, heads: append([]worktree.CommitID{head}, merging...)}
	next, err := m.run(ctx)
	if errors.Is(err, worktree.ErrHistoryLost) {
		w.Warn("the worktree's history cannot be read, so any commits that it took from elsewhere count as the task's work")
		next = startOver(wt)
		next.FromHead, err = head, nil
	}
	return next.To, next, err
}

func startOver(wt *state.Worktree) state.BaseMoves {
	return state.BaseMoves{
		From: wt.BasePosition(), FromHead: wt.Head, To: wt.BasePosition(),
		Earlier: wt.BaseMoves.Foreign(), Made: wt.BaseMoves.Made, Copies: wt.BaseMoves.Copies,
		MergedEarlier: wt.BaseMoves.HoldsMerge(),
	}
}

// A baseMove works out the next BaseMoves.
type baseMove struct {
	w Workspace
	provenance
	was, next state.BaseMoves
	// heads are HEAD and what it is merging, and work the files.
	heads []worktree.CommitID
	work  worktree.TreeID

	// base and upstream are the outcome so far.
	base     worktree.TreeID
	upstream worktree.Point
}

func (m *baseMove) run(ctx context.Context) (_ state.BaseMoves, err error) {
	if m.provenance, err = m.w.trace(ctx, m.was, m.heads); err != nil {
		return m.next, err
	}
	rewritten, copies := m.rewrites()
	m.next = state.BaseMoves{
		From: m.was.From, FromHead: m.was.FromHead, Earlier: m.was.Earlier, ByContent: len(m.heads) > 1,
		Coincides: m.was.Coincides, MergedEarlier: m.was.MergedEarlier,
		Made:   slices.Sorted(maps.Keys(m.made)),
		Copies: slices.Sorted(maps.Keys(setOf(slices.Concat(m.was.Copies, copies)))),
	}
	m.base, m.upstream = m.was.From.PendingBase.Tree, cmp.Or(m.was.From.Tip, m.w.worktree().Origin)
	if err := m.dropCarried(ctx, rewritten); err != nil {
		return m.next, err
	}
	behind := *m
	if err := m.gainAll(ctx); err != nil {
		return m.next, err
	}
	if err := m.stepBack(ctx, behind, rewritten); err != nil {
		return m.next, err
	}
	if err := m.gainWithdrawn(ctx); err != nil {
		return m.next, err
	}
	if err := m.gainSquashed(ctx); err != nil {
		return m.next, err
	}
	if err := m.gainPicked(ctx); err != nil {
		return m.next, err
	}
	m.next.Merged = m.next.OffTarget && (len(m.heads) > 1 || m.mergedForeign())
	m.next.To, err = m.position(ctx)
	return m.next, err
}

func (m *baseMove) position(ctx context.Context) (to state.BasePosition, err error) {
	to = m.was.From
	if m.upstream != cmp.Or(to.Tip, m.w.worktree().Origin) {
		to.Tip = m.upstream
	}
	switch {
	case to == m.was.From && m.base == to.PendingBase.Tree:
	case to.Tip == m.was.To.Tip && m.base == m.was.To.PendingBase.Tree:
		to = m.was.To
	default:
		to.PendingBase, err = m.w.repo.InternalCommit(ctx, m.base, "What the task took from elsewhere", to.PendingBase.Commit)
	}
	return to, err
}

// gainAll adds the commits from elsewhere that HEAD has, and those that it had and the files still have.
func (m *baseMove) gainAll(ctx context.Context) error {
	doubtful := func(tip worktree.Point) bool {
		return slices.Contains(m.was.Unapplied, tip.Commit) ||
			m.arrivedByReset(tip.Commit) && !slices.Contains(m.was.Tips, tip.Commit)
	}
	for _, commit := range m.was.Tips {
		isTip := slices.ContainsFunc(m.tips, func(tip worktree.Point) bool { return tip.Commit == commit })
		if isTip || m.foreign[commit] && !slices.ContainsFunc(m.tips, doubtful) {
			continue
		}
		if m.was.Coincides && !m.foreign[commit] {
			continue // what the files still have may be the task's own
		}
		m.next.ByContent = true
		if _, err := m.gain(ctx, commit, evidence.holds); err != nil {
			return err
		}
	}
	for _, tip := range m.tips {
		var accept func(evidence) bool
		if doubtful(tip) {
			accept = func(e evidence) bool { return !e.absent() }
		}
		gained, err := m.gain(ctx, tip.Commit, accept)
		if err != nil {
			return err
		}
		if !gained {
			m.next.Unapplied, m.next.ByContent = append(m.next.Unapplied, tip.Commit), true
		}
	}
	return nil
}

// gain adds the changes of a commit from elsewhere. If accept is given, the files must satisfy it.
func (m *baseMove) gain(ctx context.Context, commit worktree.CommitID, accept func(evidence) bool) (bool, error) {
	repo := m.w.repo
	onTarget, err := m.onTarget(ctx, commit)
	if err != nil {
		return false, err
	}
	known := slices.Concat(m.next.Foreign(), []worktree.CommitID{m.upstream.Commit})
	if !onTarget { // the agent's commits in it have not landed, so they stay its work
		known = slices.Concat(known, m.ownBehindForeign(), []worktree.CommitID{m.was.FromHead})
	}
	tip, err := repo.PointAt(ctx, commit)
	if err != nil {
		return false, err
	}
	shared, err := repo.Shares(ctx, commit, known...)
	if err != nil || slices.Contains(shared, commit) {
		return accept == nil, err
	}
	fork, err := m.w.joinedTree(ctx, shared)
	if err != nil {
		return false, err
	}
	base, _, err := repo.Overlay(ctx, worktree.ThreeWay{Base: fork, Ours: m.base, Theirs: tip.Tree})
	if err != nil {
		return false, err
	}
	if accept != nil {
		if e, err := m.w.evidenceOf(ctx, m.base, base, m.work); err != nil || !accept(e) {
			return false, err
		}
	}
	if !slices.Contains(m.was.Tips, commit) {
		if err := m.noteCoincidence(ctx, fork, tip.Tree); err != nil {
			return false, err
		}
	}
	// A merge asks the target for upstream, so one that it lacks comes first. A branch that holds only the task's
	// landed work brings nothing.
	if !m.next.OffTarget && (onTarget || base != m.base) {
		m.upstream, m.next.OffTarget = tip, !onTarget
	}
	m.base, m.next.Tips = base, append(slices.Clip(m.next.Tips), commit)
	return true, nil
}

func (m *baseMove) onTarget(ctx context.Context, commit worktree.CommitID) (bool, error) {
	wt := m.w.worktree()
	if wt.Target == "" {
		return false, nil
	}
	tip, err := m.w.repo.Resolve(ctx, wt.TargetRef())
	if err != nil || tip == "" {
		return false, err
	}
	return m.w.repo.Contains(ctx, tip, commit)
}

// stepBack takes out the user's commits that HEAD no longer has, unless their changes are still in the files.
// behind is the move before it gained anything.
func (m *baseMove) stepBack(ctx context.Context, behind baseMove, rewritten commitSet) error {
	if !slices.ContainsFunc(m.lost, func(c worktree.Ancestor) bool { return !c.Internal && !m.made[c.Commit] }) {
		return nil
	}
	had, err := m.w.lastShared(ctx, m.was.FromHead, behind.upstream.Commit)
	if err != nil {
		return err
	}
	kept, err := m.w.lastShared(ctx, had.Commit, m.heads...)
	if err != nil || kept == had || kept.Commit == "" {
		return err
	}
	behind.upstream, behind.next.Earlier = kept, nil
	behind.base, _, err = m.w.repo.Overlay(ctx, worktree.ThreeWay{Base: had.Tree, Ours: behind.base, Theirs: kept.Tree})
	if err != nil {
		return err
	}
	if err := behind.gainAll(ctx); err != nil {
		return err
	}
	e, err := m.w.evidenceOf(ctx, behind.base, m.base, m.work)
	if err != nil {
		return err
	}
	back := !e.holds()
	origin := m.w.worktree().Origin.Commit
	if slices.ContainsFunc(m.lost, func(c worktree.Ancestor) bool { return c.Commit == origin }) {
		if back, err = m.leftForAnotherBase(ctx, kept.Commit, e, rewritten); err != nil {
			return err
		}
	}
	if back {
		behind.next.Earlier = m.next.Earlier
		*m = behind
	}
	m.next.ByContent = true
	return nil
}

// leftForAnotherBase decides for a HEAD that is behind the commit that the task began from. To amend that commit, or
// to drop it, can be the very work. To go to another branch, or to the target's upstream, is not.
func (m *baseMove) leftForAnotherBase(
	ctx context.Context, kept worktree.CommitID, e evidence, rewritten commitSet,
) (bool, error) {
	if e.some || rewritten[m.w.worktree().Origin.Commit] {
		return false, nil
	}
	if len(m.tips) > 0 || !e.absent() {
		return len(m.tips) > 0, nil
	}
	tips, err := m.w.tipsElsewhere(ctx, true)
	return slices.Contains(tips, kept), err
}

// dropCarried handles the commits that Coppice put into the agent's history: the user's uncommitted work, what
// setup changed and what the task depends on. If the agent has dropped one, the base loses what the files have lost.
func (m *baseMove) dropCarried(ctx context.Context, rewritten commitSet) error {
	repo := m.w.repo
	paths, err := m.droppedPaths(ctx, rewritten)
	if err != nil || len(paths) == 0 {
		return err
	}
	m.next.ByContent = true
	without, err := repo.TakePaths(ctx, worktree.TakeRequest{Into: m.base, From: m.upstream.Tree, Paths: paths})
	if err != nil {
		return err
	}
	restored, _, err := repo.Overlay(ctx, worktree.ThreeWay{Base: without, Ours: m.base, Theirs: m.work})
	if err != nil {
		return err
	}
	base, conflicts, err := repo.Merge(ctx, worktree.ThreeWay{Base: restored, Ours: m.base, Theirs: m.work})
	if err != nil {
		return err
	}
	m.base, err = repo.TakePaths(ctx, worktree.TakeRequest{Into: base, From: m.base, Paths: conflicts})
	return err
}

func (m *baseMove) droppedPaths(ctx context.Context, rewritten commitSet) (paths []string, err error) {
	internal := commitSet{m.w.worktree().Synced.Base: true}
	for _, c := range slices.Backward(m.lost) {
		if internal[c.Commit] = c.Internal; !c.Internal || rewritten[c.Commit] || len(c.Parents) == 0 {
			continue
		}
		last := c.Parents[len(c.Parents)-1]
		if len(c.Parents) > 1 && internal[last] {
			continue // a sync's merge adds only the agent's own commits to that parent
		}
		parent, err := m.w.repo.PointAt(ctx, last)
		if err != nil {
			return nil, err
		}
		changed, err := m.w.repo.ChangedPaths(ctx, parent.Tree, c.Tree)
		if err != nil {
			return nil, err
		}
		paths = append(paths, changed...)
	}
	return paths, nil
}
