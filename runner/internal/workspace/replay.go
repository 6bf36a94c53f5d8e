package workspace

import (
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree"
)

// A ReplayRequest names the agent's commits, and where to make them again.
type ReplayRequest struct {
	// The commits lead to Head, and neither Since nor Upstream has them.
	Head, Since, Upstream worktree.CommitID
	Onto                  worktree.Point
	// Paths, which is sorted, has the only files that may enter history.
	Paths  []string
	Author worktree.Author
}

// Replayed is the outcome of a replay.
type Replayed struct {
	Tip worktree.Point
	// Skipped has the messages of the last commits, if those did not apply.
	Skipped []string
}

// Replay makes the agent's commits again without the user's uncommitted work, and without commits from elsewhere. A
// commit that cannot apply without those is combined with the next.
func (w Workspace) Replay(ctx context.Context, req ReplayRequest) (r Replayed, err error) {
	f := w.worktree().Followed
	history, err := w.repo.History(ctx, req.Head,
		slices.Concat(f.Foreign(), f.Unapplied, []worktree.CommitID{req.Since, req.Upstream})...)
	if err != nil {
		return r, err
	}
	history = slices.DeleteFunc(history, func(c worktree.Commit) bool { return slices.Contains(f.Copies, c.Commit) })
	r.Tip = req.Onto
	for _, c := range history {
		next, applies, err := w.treeUpTo(ctx, req, c)
		if err != nil {
			return r, err
		}
		unchanged := slices.Equal(c.Parents, []worktree.CommitID{r.Tip.Commit}) && next == c.Tree
		switch {
		case !applies:
			r.Skipped = append(r.Skipped, c.Message)
		case next != r.Tip.Tree || unchanged:
			if len(r.Skipped) > 0 {
				c.Message, c.Parents, r.Skipped = strings.Join(append(r.Skipped, c.Message), "\n\n"), nil, nil
			}
			if r.Tip, err = req.Author.Recommit(ctx, c, next, r.Tip.Commit); err != nil {
				return r, err
			}
		}
	}
	return r, nil
}

// treeUpTo returns Onto's tree with all that the agent had committed up to c, if that applies cleanly.
func (w Workspace) treeUpTo(
	ctx context.Context, req ReplayRequest, c worktree.Commit,
) (tree worktree.TreeID, applies bool, err error) {
	base, _, err := w.forkPoint(ctx, c.Commit, req.Since)
	if err != nil {
		return "", false, err
	}
	changes, err := w.repo.Changes(ctx, base.Tree, c.Tree)
	if err != nil {
		return "", false, err
	}
	changes = slices.DeleteFunc(changes, func(c worktree.Change) bool {
		_, allowed := slices.BinarySearch(req.Paths, c.Path)
		return !allowed
	})
	if tree, err = w.repo.EditTree(ctx, base.Tree, changes); err != nil {
		return "", false, err
	}
	tree, conflicts, err := w.repo.Merge(ctx, worktree.ThreeWay{Base: base.Tree, Ours: req.Onto.Tree, Theirs: tree})
	if err != nil || len(conflicts) > 0 {
		return "", false, err
	}
	unresolved, err := w.Unresolved(ctx, tree)
	return tree, len(unresolved) == 0, err
}

// forkPoint is ownFork, but its tree also has what the commit has taken from elsewhere.
func (w Workspace) forkPoint(
	ctx context.Context, commit, base worktree.CommitID,
) (fork worktree.Point, shared bool, err error) {
	wt := w.worktree()
	if fork, shared, err = w.ownFork(ctx, commit, base); err != nil || len(wt.Followed.Foreign()) == 0 {
		return fork, shared, err
	}
	// If their history is lost, there are none.
	taken, _ := w.repo.Shares(ctx, commit, append(wt.Followed.Foreign(), wt.Upstream().Commit)...)
	known := []worktree.CommitID{fork.Commit}
	for _, tip := range taken {
		from, err := w.lastShared(ctx, tip, known...)
		if err != nil {
			return fork, shared, err
		}
		to, err := w.repo.PointAt(ctx, tip)
		if err != nil {
			return fork, shared, err
		}
		fork.Tree, _, err = w.repo.Overlay(ctx, worktree.ThreeWay{Base: from.Tree, Ours: fork.Tree, Theirs: to.Tree})
		if err != nil {
			return fork, shared, err
		}
		known = append(known, tip)
	}
	return fork, shared, ctx.Err()
}

// ownFork returns the latest commit that both a commit of the agent's and a base have. If the agent amended or
// reset the commit that it began on, or that commit's history is lost, it returns that commit and false.
func (w Workspace) ownFork(ctx context.Context, commit, base worktree.CommitID) (_ worktree.Point, shared bool, err error) {
	first := w.worktree().FirstHead()
	fork, _ := w.repo.MergeBase(ctx, commit, base)
	if fork == "" {
		return first, false, ctx.Err()
	}
	if shared, err = w.repo.Contains(ctx, fork, first.Commit); err != nil || !shared {
		return first, false, err
	}
	point, err := w.repo.PointAt(ctx, fork)
	return point, true, err
}
