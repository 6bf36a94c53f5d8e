package workspace

import (
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/worktree"
)

type commitSet map[worktree.CommitID]bool

func setOf(commits []worktree.CommitID) commitSet {
	set := commitSet{}
	for _, commit := range commits {
		set[commit] = true
	}
	return set
}

// A provenance says how a worktree's history differs from an earlier one, and whose the new commits are.
type provenance struct {
	// gained and lost have children first.
	gained, lost []worktree.Ancestor
	// foreign has the gained commits that came from elsewhere, and tips the ends of those.
	foreign commitSet
	tips    []worktree.Point
	// made has the commits that were made in the worktree, now or earlier.
	made  commitSet
	moves []worktree.HeadMove
}

// trace compares the history of heads with that of f.FromHead. A commit is from elsewhere if a ref of the user's
// or a remote has it, unless it was made in the worktree: the agent may have pushed it, or the user merged it.
func (w Workspace) trace(ctx context.Context, f state.BaseMoves, heads []worktree.CommitID) (p provenance, err error) {
	if err := w.compareHistory(ctx, &p, f.FromHead, heads); err != nil {
		return p, err
	}
	p.made = setOf(f.Made)
	for _, move := range p.moves {
		if move.Made {
			p.made[move.To] = true
		}
	}
	if p.allMade() {
		return p, nil
	}
	elsewhere, err := w.tipsElsewhere(ctx, p.logs(heads[0]))
	if err != nil {
		return p, err
	}
	onlyHere, err := w.repo.Outside(ctx, heads,
		slices.Concat(elsewhere, f.Foreign(), f.Unapplied, []worktree.CommitID{f.FromHead, w.worktree().Origin.Commit}))
	p.sort(setOf(onlyHere))
	return p, err
}

// compareHistory fills in gained, lost and moves.
func (w Workspace) compareHistory(
	ctx context.Context, p *provenance, from worktree.CommitID, heads []worktree.CommitID,
) (err error) {
	if p.gained, err = w.repo.Ancestry(ctx, heads, from); err != nil {
		return err
	}
	buildsOn := func(c worktree.Ancestor) bool { return slices.Contains(c.Parents, from) }
	if from != "" && !slices.Contains(heads, from) && !slices.ContainsFunc(p.gained, buildsOn) {
		if p.lost, err = w.repo.Ancestry(ctx, []worktree.CommitID{from}, heads...); err != nil {
			return err
		}
	}
	p.moves, err = w.Checkout().HeadMoves(ctx)
	return err
}

func (p *provenance) allMade() bool {
	return !slices.ContainsFunc(p.gained, func(c worktree.Ancestor) bool { return !p.made[c.Commit] })
}

// logs reports whether the reflog is kept up. Without it, what the agent pushed looks like what it fetched.
func (p *provenance) logs(head worktree.CommitID) bool {
	return len(p.moves) > 0 && p.moves[len(p.moves)-1].To == head
}

func (w Workspace) tipsElsewhere(ctx context.Context, withRemotes bool) ([]worktree.CommitID, error) {
	users, err := w.Checkout().UsersTips(ctx)
	if err != nil || !withRemotes {
		return users, err
	}
	remote, err := w.Checkout().RemoteTips(ctx)
	return append(users, remote...), err
}

// sort fills in foreign and tips.
func (p *provenance) sort(onlyHere commitSet) {
	p.foreign = commitSet{}
	behindForeign := commitSet{}
	for _, c := range p.gained {
		switch {
		case p.made[c.Commit]:
		case onlyHere[c.Commit]:
			p.made[c.Commit] = true
		default:
			if p.foreign[c.Commit] = true; !behindForeign[c.Commit] {
				p.tips = append(p.tips, c.Point)
			}
		}
		if p.foreign[c.Commit] || behindForeign[c.Commit] {
			for _, parent := range c.Parents {
				behindForeign[parent] = true
			}
		}
	}
}

// ownBehindForeign returns the agent's commits that somebody else has built on.
func (p *provenance) ownBehindForeign() (own []worktree.CommitID) {
	for _, c := range p.gained {
		for _, parent := range c.Parents {
			if p.foreign[c.Commit] && p.made[parent] {
				own = append(own, parent)
			}
		}
	}
	return own
}

// mergedForeign reports whether the agent has merged a commit from elsewhere, if only by a fast-forward.
func (p *provenance) mergedForeign() bool {
	isForeign := func(c worktree.CommitID) bool { return p.foreign[c] }
	return slices.ContainsFunc(p.gained, func(c worktree.Ancestor) bool {
		return p.made[c.Commit] && len(c.Parents) > 1 && slices.ContainsFunc(c.Parents, isForeign)
	}) || slices.ContainsFunc(p.moves, func(move worktree.HeadMove) bool {
		return strings.HasPrefix(move.Action, "merge ") && p.foreign[move.To]
	})
}

// arrivedByReset reports whether HEAD last came to a commit by a reset, which may have left the files behind.
func (p *provenance) arrivedByReset(commit worktree.CommitID) bool {
	for i, move := range slices.Backward(p.moves) {
		if move.Action == "revert" {
			return false // the files may lack its changes on purpose
		}
		if move.To == commit && i > 0 && p.moves[i-1].To != commit {
			return move.Action == "reset"
		}
	}
	return false
}

// rewrites finds the lost commits that live on in gained ones, by a rebase or an amend. copies are those of the
// gained that repeat a commit which is not the agent's.
func (p *provenance) rewrites() (rewritten commitSet, copies []worktree.CommitID) {
	fresh := commitSet{}
	for _, move := range p.moves {
		fresh[move.To] = fresh[move.To] || move.Action == "commit"
	}
	byAuthor := map[string][]worktree.Ancestor{}
	for _, c := range p.lost {
		byAuthor[c.Written] = append(byAuthor[c.Written], c)
	}
	rewritten = commitSet{}
	for _, c := range p.gained {
		if !p.made[c.Commit] || fresh[c.Commit] {
			continue
		}
		for _, old := range byAuthor[c.Written] {
			amended, rebased := slices.Equal(old.Parents, c.Parents), old.Subject == c.Subject
			rewritten[old.Commit] = rewritten[old.Commit] || amended || rebased
			if rebased && !amended && !p.made[old.Commit] {
				copies = append(copies, c.Commit)
			}
		}
	}
	return rewritten, copies
}
