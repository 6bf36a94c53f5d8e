package workspace

import (
	"context"
	"errors"
	"slices"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A pull is what a turn in place took from a remote.
type pull struct {
	// before is the tree that the turn began with, and the pulled changes.
	before worktree.TreeID
	// mixed says that other commits from elsewhere, or some of the pulled changes, still count as the turn's.
	mixed bool
}

const mixedNote = "HEAD moved to commits that this turn did not make, so files_touched may include their changes"

// findPull looks at how HEAD has moved in a turn in place. A switch of branch, a reset or the merge of a local branch
// stays the turn's doing, which an undo takes back. It starts no git unless HEAD has moved.
func (w Workspace) findPull(ctx context.Context, found snapshot.Snapshot) (pull, error) {
	turn := w.Task().Turn()
	pulled := pull{before: turn.Before.Tree}
	if found.Head == "" || turn.ReadOnly {
		return pulled, nil
	}
	baseline, err := snapshot.OpenBaseline(w.repo, w.baselineDir())
	if err != nil || baseline.Head() == found.Head {
		return pulled, err
	}
	p, err := w.traceInPlace(ctx, baseline.Head(), found.Head)
	if errors.Is(err, worktree.ErrHistoryLost) {
		return pull{before: pulled.before, mixed: true}, nil
	} else if err != nil {
		return pulled, err
	}
	rewritten, _ := p.rewrites()
	if slices.ContainsFunc(p.lost, func(c worktree.Ancestor) bool { return !rewritten[c.Commit] }) {
		pulled.mixed = true
		return pulled, nil
	}
	logged := commitSet{}
	for _, move := range p.moves {
		logged[move.To] = logged[move.To] || move.Made
	}
	pulled.mixed = slices.ContainsFunc(p.gained, func(c worktree.Ancestor) bool {
		return !p.foreign[c.Commit] && !logged[c.Commit]
	})
	known := append(p.ownBehindForeign(), baseline.Head())
	for _, tip := range p.tips {
		fork, err := w.lastShared(ctx, tip.Commit, known...)
		if err != nil {
			return pulled, err
		}
		// Where the files conflict, the user's version stays, so that an undo can give it back.
		tree, conflicts, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: fork.Tree, Ours: tip.Tree, Theirs: pulled.before})
		if err != nil {
			return pulled, err
		}
		if p.arrivedByReset(tip.Commit) { // perhaps without its files
			pulled.mixed = true
			continue
		}
		pulled.before, pulled.mixed, known = tree, pulled.mixed || len(conflicts) > 0, append(known, tip.Commit)
	}
	return pulled, nil
}

// traceInPlace is trace for the user's checkout. Only what a remote has is from elsewhere, and only this turn's part
// of the reflog counts.
func (w Workspace) traceInPlace(ctx context.Context, from, to worktree.CommitID) (p provenance, err error) {
	heads := []worktree.CommitID{to}
	if err := w.compareHistory(ctx, &p, from, heads); err != nil {
		return p, err
	}
	began := w.Task().Turn().Started.Unix()
	// The reflog counts whole seconds, so the turn's part starts after the move that left HEAD where it began.
	first := 0
	for i, move := range p.moves {
		if move.At <= began && move.To == from {
			first = i + 1
		}
	}
	p.made = commitSet{}
	for i, move := range p.moves {
		p.moves[i].Made = move.Made && move.At >= began && i >= first
		p.made[move.To] = p.made[move.To] || p.moves[i].Made
	}
	if !p.logs(to) || p.allMade() {
		return p, nil
	}
	remote, err := w.repo.RemoteTips(ctx)
	if err != nil {
		return p, err
	}
	onlyHere, err := w.repo.Outside(ctx, heads, append(remote, from))
	p.sort(setOf(onlyHere))
	return p, err
}

// leaveOutPull counts what a turn in place has pulled as if it had been there before. It returns any doubt.
func (w Workspace) leaveOutPull(ctx context.Context, found snapshot.Snapshot) (doubts []string, err error) {
	pulled, err := w.findPull(ctx, found)
	if pulled.mixed {
		doubts = []string{mixedNote}
	}
	if err != nil || pulled.before == w.Task().Turn().Before.Tree {
		return doubts, err
	}
	return doubts, w.replaceBefore(ctx, pulled.before)
}
