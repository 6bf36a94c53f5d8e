package review

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// commit makes the commits of a landing, and returns the last. Its tree is a.To's.
func (m *merge) commit(ctx context.Context, a *attempt, message string) (worktree.Point, error) {
	identity := a.Checkout
	if identity.Root == "" {
		identity = m.repo
	}
	author, err := identity.Author(ctx)
	if err != nil {
		return worktree.Point{}, err
	}
	if author.Anonymous {
		m.warn("git has no user.name and user.email here, so the commit is by Coppice")
	}
	switch {
	case a.Undo, a.Strategy == task.StrategySquash:
		return author.Commit(ctx, a.To.Tree, message, a.Onto.Commit)
	case a.Strategy == task.StrategyBranch:
		// With no merge commit to carry it, the message may go unused.
		tip, used, err := m.replay(ctx, author, a.Onto, a.To.Tree, message, a.Onto)
		if !used && (m.req.Message != "" || m.hooks.Guard) {
			m.warn("the agent had committed everything, so the branch has only its own messages, which no hook has seen here")
		}
		return tip, err
	}
	root, tree, err := m.sideRoot(ctx, a)
	if err != nil {
		return worktree.Point{}, err
	}
	side, _, err := m.replay(ctx, author, root, tree, message, a.Onto)
	if err != nil || a.Onto.Commit == "" {
		return side, err
	}
	return author.Commit(ctx, a.To.Tree, message, a.Onto.Commit, side.Commit)
}

// sideRoot returns where the side branch of a merge commit starts, and its last
// tree. From the task's own starting commit, the agent's commits can keep their ids.
func (m *merge) sideRoot(ctx context.Context, a *attempt) (root worktree.Point, tree worktree.TreeID, err error) {
	wt := m.record.Worktree
	if has, err := m.has(ctx, a.Onto.Commit, wt.Origin.Commit); err != nil || !has || !wt.Untouched() || wt.Origin.Commit == "" {
		return a.Onto, a.To.Tree, err
	}
	tree, conflicts, err := m.repo.Merge(ctx, worktree.ThreeWay{Base: m.base, Ours: wt.Origin.Tree, Theirs: m.work})
	if len(conflicts) > 0 {
		return a.Onto, a.To.Tree, nil
	}
	return wt.Origin, tree, err
}

// replay makes the agent's commits again on root, without carried work, and ends
// with one for whatever else it takes to reach tree. A commit that does not fit on
// root by itself is folded into the next.
func (m *merge) replay(ctx context.Context, author worktree.Author, root worktree.Point, tree worktree.TreeID, message string, target worktree.Point) (tip worktree.Point, usedMessage bool, err error) {
	wt := m.record.Worktree
	history, err := m.repo.History(ctx, wt.Head, wt.Pending.Commit, target.Commit)
	if err != nil {
		return root, false, err
	}
	var folded []string
	tip = root
	for _, c := range history {
		next, fits, err := m.transplant(ctx, c, root)
		switch {
		case err != nil:
			return root, false, err
		case !fits:
			folded = append(folded, c.Message)
		case next != tip.Tree || slices.Equal(c.Parents, []worktree.CommitID{tip.Commit}) && next == c.Tree:
			if len(folded) > 0 {
				c.Message, c.Parents, folded = strings.Join(append(folded, c.Message), "\n\n"), nil, nil
			}
			if tip, err = author.Recommit(ctx, c, next, tip.Commit); err != nil {
				return root, false, err
			}
		}
	}
	if tip.Tree == tree {
		return tip, false, nil
	}
	if len(folded) > 0 {
		subject, rest, _ := strings.Cut(message, "\n")
		message = subject + "\n\n" + strings.Join(folded, "\n\n") + "\n" + rest
	}
	tip, err = author.Commit(ctx, tree, message, tip.Commit)
	return tip, true, err
}

// transplant returns root's tree with all that the agent had committed up to c.
func (m *merge) transplant(ctx context.Context, c worktree.Commit, root worktree.Point) (tree worktree.TreeID, fits bool, err error) {
	wt := m.record.Worktree
	fork, err := m.repo.MergeBase(ctx, c.Commit, wt.Pending.Commit)
	if err != nil {
		return "", false, err
	}
	// An agent that amended or reset the base has carried work in its own commit.
	base := wt.Base
	if onBase, err := m.has(ctx, fork, wt.Base.Commit); err != nil {
		return "", false, err
	} else if onBase {
		if base, err = m.repo.PointAt(ctx, fork); err != nil {
			return "", false, err
		}
	}
	changes, err := m.repo.Changes(ctx, base.Tree, c.Tree)
	if err != nil {
		return "", false, err
	}
	// Only files of the change that was reviewed enter history: no included .env, no
	// path that stays pending, and none that came and went.
	reviewed := slices.Sorted(slices.Values(pathsOf(m.changes)))
	changes = slices.DeleteFunc(changes, func(c worktree.Change) bool {
		_, found := slices.BinarySearch(reviewed, c.Path)
		return !found
	})
	if tree, err = m.repo.EditTree(ctx, base.Tree, changes); err != nil {
		return "", false, err
	}
	tree, conflicts, err := m.repo.Merge(ctx, worktree.ThreeWay{Base: base.Tree, Ours: root.Tree, Theirs: tree})
	if len(conflicts) == 0 && err == nil {
		conflicts, err = m.space.Unresolved(ctx, tree)
	}
	return tree, len(conflicts) == 0, err
}

// warnOfCarried names the uncommitted work that the task built on, since the new
// commit lacks it and may not stand alone.
func (m *merge) warnOfCarried(ctx context.Context, a *attempt) {
	wt := m.record.Worktree
	if a.Undo || !wt.Carries() && wt.Untouched() {
		return
	}
	base := wt.Base
	if len(wt.Dependencies) > 0 {
		base = wt.Start
	}
	carried, carriedErr := m.repo.ChangedPaths(ctx, wt.Origin.Tree, base.Tree)
	inBase, baseErr := m.repo.ChangedPaths(ctx, wt.Origin.Tree, m.base)
	missing, missingErr := m.repo.ChangedPaths(ctx, m.work, a.To.Tree)
	if a.files != nil {
		carried = append(carried, intersect(inBase, a.files.Uncommitted)...)
	}
	slices.Sort(carried)
	if left := intersect(missing, carried); len(left) > 0 || errors.Join(carriedErr, baseErr, missingErr) != nil {
		m.warn("the task built on uncommitted work, which the commit leaves out: %s", text.Some(left))
	}
}
