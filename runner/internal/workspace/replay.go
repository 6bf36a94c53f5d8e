package workspace

import (
	"cmp"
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
	// KeepMerges makes the commits from elsewhere parents of the copies, which so have their changes.
	KeepMerges bool
}

// Replayed is the outcome of a replay.
type Replayed struct {
	Tip worktree.Point
	// Skipped has the messages of the last commits, if those did not apply.
	Skipped []string
	// LeftOut has the versions of files that the commits wrote outside Paths.
	LeftOut []worktree.Change
}

// Replay makes the agent's commits again without the user's uncommitted work, and without commits from elsewhere. A
// commit that cannot apply without those is combined with the next.
func (w Workspace) Replay(ctx context.Context, req ReplayRequest) (Replayed, error) {
	history, err := w.OwnCommits(ctx, req.Head, req.Since, req.Upstream)
	if err != nil {
		return Replayed{}, err
	}
	r := replay{w: w, req: req, Replayed: Replayed{Tip: req.Onto}, resolved: w.worktree().PendingBase.Tree}
	for _, c := range history {
		if err := r.add(ctx, c); err != nil {
			return r.Replayed, err
		}
	}
	return r.Replayed, nil
}

// TakenBack returns the versions of files that came and went: work has the file as base has it, and has that
// content under no other name.
func (w Workspace) TakenBack(
	ctx context.Context, base, work worktree.TreeID, versions []worktree.Change,
) ([]worktree.Change, error) {
	if len(versions) == 0 {
		return nil, nil
	}
	changed, err := w.repo.ChangedPaths(ctx, base, work)
	if err != nil {
		return nil, err
	}
	versions = slices.DeleteFunc(slices.Clone(versions), func(c worktree.Change) bool { return worktree.Among(changed, c.Path) })
	if len(versions) == 0 {
		return nil, nil
	}
	kept, err := w.repo.FileIDs(ctx, work)
	return slices.DeleteFunc(versions, func(c worktree.Change) bool { return kept[c.NewID] }), err
}

// OwnCommits returns the commits that the agent made on the way to head, and that none of the excluded has.
func (w Workspace) OwnCommits(
	ctx context.Context, head worktree.CommitID, excluded ...worktree.CommitID,
) ([]worktree.Commit, error) {
	f := w.worktree().BaseMoves
	history, err := w.repo.History(ctx, head, slices.Concat(f.Foreign(), f.Unapplied, excluded)...)
	copies := setOf(f.Copies)
	return slices.DeleteFunc(history, func(c worktree.Commit) bool { return copies[c.Commit] }), err
}

// A replay goes from each commit to the next, so that a step costs only what that commit changed.
type replay struct {
	Replayed
	w   Workspace
	req ReplayRequest
	// last is the agent's commit that was read last, and allowed its tree with only the changes that may enter history.
	last    worktree.Point
	allowed worktree.TreeID
	// The agent's changes start from the tree fork, and go on the tree onto.
	fork, onto worktree.TreeID
	// With KeepMerges, merging has the commits from elsewhere that Tip has yet to get, and mergedPaths their files.
	merging     []worktree.CommitID
	mergedPaths []string
	// resolved is the latest tree that was seen to have no conflict markers.
	resolved worktree.TreeID
}

func (r *replay) add(ctx context.Context, c worktree.Commit) error {
	if !slices.Equal(c.Parents, []worktree.CommitID{r.last.Commit}) {
		if err := r.findFork(ctx, c.Commit); err != nil {
			return err
		}
	}
	next, applies, err := r.treeUpTo(ctx, c)
	if err != nil {
		return err
	}
	if !applies {
		r.Skipped = append(r.Skipped, c.Message)
		return nil
	}
	parents, err := r.parentsFor(ctx, c)
	if err != nil {
		return err
	}
	unchanged := slices.Equal(c.Parents, parents) && next == c.Tree
	if next == r.Tip.Tree && !unchanged && len(r.merging) == 0 {
		return nil
	}
	if len(r.Skipped) > 0 {
		c.Message, c.Parents, r.Skipped = strings.Join(append(r.Skipped, c.Message), "\n\n"), nil, nil
	}
	r.merging = nil
	r.Tip, err = r.req.Author.Recommit(ctx, c, next, parents...)
	return err
}

// findFork starts anew, for a commit that does not simply follow the last.
func (r *replay) findFork(ctx context.Context, commit worktree.CommitID) error {
	fork, _, err := r.w.forkPoint(ctx, commit, r.req.Since)
	r.last, r.allowed, r.fork, r.onto = fork, fork.Tree, fork.Tree, r.req.Onto.Tree
	if err != nil || !r.req.KeepMerges {
		return err
	}
	taken := r.w.takenBy(ctx, commit)
	if r.onto, err = r.w.treeWith(ctx, r.req.Onto, taken); err != nil {
		return err
	}
	if r.mergedPaths, err = r.w.repo.ChangedPaths(ctx, r.req.Onto.Tree, r.onto); err != nil {
		return err
	}
	lacking, err := r.w.repo.Outside(ctx, taken, []worktree.CommitID{r.Tip.Commit})
	r.merging = slices.DeleteFunc(taken, func(c worktree.CommitID) bool { return !slices.Contains(lacking, c) })
	return err
}

// parentsFor returns the parents of c's copy. If the agent only moved on to a later commit, that is the only one.
func (r *replay) parentsFor(ctx context.Context, c worktree.Commit) ([]worktree.CommitID, error) {
	if len(r.merging) == 1 && len(c.Parents) == 1 {
		if later, err := r.w.repo.Contains(ctx, r.merging[0], r.Tip.Commit); err != nil || later {
			return r.merging, err
		}
	}
	return append([]worktree.CommitID{r.Tip.Commit}, r.merging...), nil
}

// treeUpTo returns the tree onto with all that the agent had committed up to c, if that applies cleanly.
func (r *replay) treeUpTo(ctx context.Context, c worktree.Commit) (tree worktree.TreeID, applies bool, err error) {
	repo := r.w.repo
	changes, err := repo.Changes(ctx, r.last.Tree, c.Tree)
	if err != nil {
		return "", false, err
	}
	all := len(changes)
	changes = slices.DeleteFunc(changes, func(c worktree.Change) bool {
		leftOut := !worktree.Among(r.req.Paths, c.Path) && !worktree.Among(r.mergedPaths, c.Path)
		if leftOut && (c.WritesFile() || c.Link()) {
			r.LeftOut = append(r.LeftOut, c)
		}
		return leftOut
	})
	if len(changes) == all && r.allowed == r.last.Tree {
		r.allowed = c.Tree
	} else if r.allowed, err = repo.EditTree(ctx, r.allowed, changes); err != nil {
		return "", false, err
	}
	r.last = c.Point
	tree, conflicts, err := repo.Merge(ctx, worktree.ThreeWay{Base: r.fork, Ours: r.onto, Theirs: r.allowed})
	if err != nil || len(conflicts) > 0 {
		return "", false, err
	}
	applies, err = r.isResolved(ctx, tree)
	return tree, applies, err
}

// isResolved reports whether a tree is free of a sync's conflict markers.
func (r *replay) isResolved(ctx context.Context, tree worktree.TreeID) (bool, error) {
	if !r.w.worktree().Synced.Ever {
		return true, nil
	}
	marked, err := r.w.repo.WithMarkers(ctx, r.resolved, tree)
	if err == nil && len(marked) > 0 { // the pending base may have them too
		marked, err = r.w.Unresolved(ctx, tree)
	}
	if len(marked) == 0 {
		r.resolved = tree
	}
	return len(marked) == 0, err
}

// forkPoint is ownFork, but its tree also has what the commit has taken from elsewhere.
func (w Workspace) forkPoint(
	ctx context.Context, commit, base worktree.CommitID,
) (fork worktree.Point, shared bool, err error) {
	if fork, shared, err = w.ownFork(ctx, commit, base); err != nil {
		return fork, shared, err
	}
	fork.Tree, err = w.treeWith(ctx, fork, w.takenBy(ctx, commit))
	return fork, shared, cmp.Or(err, ctx.Err())
}

// takenBy returns the latest commits from elsewhere that a commit of the agent's has. If their history is lost,
// there are none.
func (w Workspace) takenBy(ctx context.Context, commit worktree.CommitID) []worktree.CommitID {
	wt := w.worktree()
	if len(wt.BaseMoves.Foreign()) == 0 {
		return nil
	}
	taken, _ := w.repo.Shares(ctx, commit, append(wt.BaseMoves.Foreign(), wt.Upstream().Commit)...)
	return taken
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
