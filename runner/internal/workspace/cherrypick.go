package workspace

import (
	"context"
	"slices"

	"github.com/coppice/coppice/worktree"
)

// A squash or a cherry-pick brings changes without their commits. Git must say that one was made, and the files must
// bear it out: alone they prove nothing, since the task may have written the same. That counts for the target's
// commits alone. To copy a change from another branch is a task's own work, as in a backport.

// gainSquashed adds the target's commits that the agent has squashed, if the files have every one of their changes.
func (m *baseMove) gainSquashed(ctx context.Context) error {
	if m.w.worktree().HasUndone() && m.w.Task().Finished() {
		return nil // until the next turn, the worktree's copy of the target may still have that landing
	}
	squashed, err := m.lastSquashed(ctx)
	if err != nil || squashed == "" || squashed == m.upstream.Commit || m.foreign[squashed] || m.made[squashed] ||
		m.next.OffTarget {
		return err
	}
	if known, err := m.w.repo.Resolve(ctx, string(squashed)); err != nil || known == "" {
		return err
	}
	if onTarget, err := m.onTarget(ctx, squashed); err != nil || !onTarget {
		return err
	}
	gained, err := m.gain(ctx, squashed, evidence.whole)
	m.next.ByContent = m.next.ByContent || gained
	return err
}

// lastSquashed returns the commit that git's own message names for the agent's latest squash, or "".
func (m *baseMove) lastSquashed(ctx context.Context) (worktree.CommitID, error) {
	if uncommitted := m.w.Checkout().SquashHead(); uncommitted != "" {
		return uncommitted, nil
	}
	for _, c := range m.gained {
		if m.made[c.Commit] && c.Subject == worktree.SquashSubject {
			only, err := m.w.repo.History(ctx, c.Commit, c.Parents...)
			if err != nil || len(only) == 0 {
				return "", err
			}
			return worktree.SquashedIn(only[0].Message), nil
		}
	}
	return "", nil
}

// noteCoincidence looks whether the last capture's work had any part of a change that the base is gaining.
func (m *baseMove) noteCoincidence(ctx context.Context, from, to worktree.TreeID) error {
	wt := m.w.worktree()
	if m.next.Coincides || wt.Work.Tree == wt.PendingBase.Tree {
		return nil
	}
	gaining, _, err := m.w.repo.Overlay(ctx, worktree.ThreeWay{Base: from, Ours: wt.PendingBase.Tree, Theirs: to})
	if err != nil {
		return err
	}
	reverted, _, err := m.w.repo.Overlay(ctx,
		worktree.ThreeWay{Base: gaining, Ours: wt.PendingBase.Tree, Theirs: wt.Work.Tree})
	m.next.Coincides = reverted != wt.Work.Tree
	return err
}

// gainPicked adds the target's commits that the agent has cherry-picked, while the files have all of their changes.
func (m *baseMove) gainPicked(ctx context.Context) error {
	picked, err := m.newPicks(ctx)
	if err != nil {
		return err
	}
	copies := setOf(m.next.Copies)
	hasCopy := slices.ContainsFunc(m.gained, func(c worktree.Ancestor) bool { return copies[c.Commit] })
	for _, commit := range slices.Concat(m.was.Picked, picked) {
		if m.foreign[commit] {
			continue
		}
		change, err := m.changeOf(ctx, commit)
		if err != nil {
			return err
		}
		change.Ours = m.base
		base, _, err := m.w.repo.Overlay(ctx, change)
		if err != nil {
			return err
		}
		e, err := m.w.evidenceOf(ctx, m.base, base, m.work)
		if err != nil {
			return err
		}
		// While HEAD has a copy, a conflict is the agent's edit on top.
		if e.whole() || hasCopy && !e.missing {
			m.base, m.next.Picked, m.next.ByContent = base, append(m.next.Picked, commit), true
		}
	}
	return nil
}

// newPicks returns the target's commits that were cherry-picked since the last capture, and notes their copies. To
// pick one that the target has reverted is work.
func (m *baseMove) newPicks(ctx context.Context) (originals []worktree.CommitID, err error) {
	wt, picks := m.w.worktree(), m.madeByPicks()
	if len(picks) == 0 || wt.Target == "" {
		return nil, nil
	}
	target, err := m.w.repo.TipOf(ctx, wt.TargetRef())
	if err != nil || target.Commit == "" {
		return nil, err
	}
	theirs, err := m.w.repo.Ancestry(ctx, []worktree.CommitID{target.Commit}, m.heads...)
	if err != nil {
		return nil, err
	}
	copies := map[string]worktree.CommitID{}
	for _, c := range m.gained {
		if picks[c.Commit] {
			copies[c.Written+c.Subject] = c.Commit
		}
	}
	for _, c := range slices.Backward(theirs) {
		copied := copies[c.Written+c.Subject]
		if copied == "" || m.made[c.Commit] || len(c.Parents) != 1 || slices.Contains(m.was.Picked, c.Commit) {
			continue
		}
		change, err := m.changeOf(ctx, c.Commit)
		if err != nil {
			return nil, err
		}
		e, err := m.w.evidenceOf(ctx, change.Base, change.Theirs, target.Tree)
		if err != nil {
			return nil, err
		}
		if !e.missing {
			originals, m.next.Copies = append(originals, c.Commit), append(m.next.Copies, copied)
		}
	}
	return originals, nil
}

// madeByPicks returns the commits that cherry-picks have made since the last capture.
func (m *baseMove) madeByPicks() commitSet {
	earlier, picks := setOf(m.was.Made), commitSet{}
	for _, copied := range m.was.Copies {
		delete(earlier, copied) // within one second, to pick a commit again gives the same copy
	}
	for _, move := range m.moves {
		if move.Made && !earlier[move.To] && (move.Action == "cherry-pick" || move.Action == "commit (cherry-pick)") {
			picks[move.To] = true
		}
	}
	return picks
}

// changeOf returns a merge that has a commit's own change as Base and Theirs.
func (m *baseMove) changeOf(ctx context.Context, commit worktree.CommitID) (worktree.ThreeWay, error) {
	parent, err := m.w.repo.PointAt(ctx, commit+"^")
	if err != nil {
		return worktree.ThreeWay{}, err
	}
	point, err := m.w.repo.PointAt(ctx, commit)
	return worktree.ThreeWay{Base: parent.Tree, Theirs: point.Tree}, err
}

// evidence is what the files show of a change.
type evidence struct {
	// some says that they have a part of it, and missing that they lack a part. Files with conflicts show neither.
	some, missing, conflicts bool
}

func (e evidence) holds() bool  { return e.some && !e.missing }
func (e evidence) whole() bool  { return e.holds() && !e.conflicts }
func (e evidence) absent() bool { return e.missing && !e.some }

// evidenceOf tries the change that leads from one tree to another on some files, both forward and back.
func (w Workspace) evidenceOf(ctx context.Context, from, to, files worktree.TreeID) (e evidence, err error) {
	applied, conflicts, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: from, Ours: to, Theirs: files})
	if err != nil {
		return e, err
	}
	reverted, _, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: to, Ours: from, Theirs: files})
	return evidence{some: reverted != files, missing: applied != files, conflicts: len(conflicts) > 0}, err
}
