package merge

import (
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// author reads how the user commits in the target's checkout, or else in the task's.
func (m *merge) author(ctx context.Context, p Plan) (worktree.Author, error) {
	if p.Checkout.Root != "" {
		return p.Checkout.Author(ctx)
	}
	return m.repo.Author(ctx)
}

// prepareCommit makes the commits of a plan, and keeps the last for the landing.
func (m *merge) prepareCommit(ctx context.Context, p Plan, author worktree.Author, message string) error {
	c, err := m.makeCommits(ctx, p, author, message)
	if err != nil {
		return err
	}
	c.of = m.candidate(p)
	m.commit = c
	return nil
}

// makeCommits returns the last commit of a plan, which has its merged tree. It moves no branch.
func (m *merge) makeCommits(
	ctx context.Context, p Plan, author worktree.Author, message string,
) (c preparedCommit, err error) {
	if author.Anonymous {
		c.warnings = append(c.warnings, "git has no user.name and user.email here, so the commit is by Coppice")
	}
	r := replayer{merge: m, author: author, message: message, target: p.Onto.Commit}
	switch {
	case p.Undo, p.Strategy == task.StrategySquash:
		c.point, err = author.Commit(ctx, p.To.Tree, message, p.Onto.Commit)
	case p.Strategy == task.StrategyMerge:
		c.point, err = r.mergeCommit(ctx, p)
	default:
		var usedMessage bool
		c.point, usedMessage, err = r.replay(ctx, p.Onto, p.To.Tree)
		if err == nil {
			err = r.warnOfRewrite(ctx, p, c.point.Commit)
		}
		if !usedMessage && (m.req.Message != "" || m.hooks.Guard) {
			c.warnings = append(c.warnings, "the agent had committed everything, so the branch has only its own "+
				"messages, which no hook has seen here")
		}
	}
	c.warnings = append(c.warnings, r.warnings...)
	return c, err
}

// A replayer makes the agent's commits again, without the user's uncommitted work.
type replayer struct {
	*merge
	author  worktree.Author
	message string
	// target is the commit that the work lands on. Its history is not the agent's.
	target worktree.CommitID
	// warnings tell of what the commits hold that no diff shows.
	warnings []string
}

// mergeCommit joins the agent's commits to the target. If their side can start from the commit
// that the task began from, they keep their ids.
func (r *replayer) mergeCommit(ctx context.Context, p Plan) (worktree.Point, error) {
	wt, root, tree := r.worktree(), p.Onto, p.To.Tree
	hasOrigin, err := r.contains(ctx, p.Onto.Commit, wt.Origin.Commit)
	if err != nil {
		return worktree.Point{}, err
	}
	if hasOrigin && wt.AtFirstBase() && wt.Origin.Commit != "" {
		onOrigin, conflicts, err := r.repo.Merge(ctx, worktree.ThreeWay{Base: r.base, Ours: wt.Origin.Tree, Theirs: r.work})
		if err != nil {
			return worktree.Point{}, err
		}
		if len(conflicts) == 0 {
			root, tree = wt.Origin, onOrigin
		}
	}
	side, _, err := r.replay(ctx, root, tree)
	if err != nil || p.Onto.Commit == "" {
		return side, err
	}
	return r.author.Commit(ctx, p.To.Tree, r.message, p.Onto.Commit, side.Commit)
}

// replay puts the agent's commits on root, and one more if that is needed to reach tree. Only files of the change
// that was reviewed enter history: no included .env, no path that stays pending, and none that came and went.
func (r *replayer) replay(
	ctx context.Context, root worktree.Point, tree worktree.TreeID,
) (tip worktree.Point, usedMessage bool, err error) {
	replayed, err := r.space.Replay(ctx, workspace.ReplayRequest{
		Head: r.worktree().Head, Since: r.worktree().PendingBase.Commit, Upstream: r.target, Onto: root,
		Paths: slices.Sorted(slices.Values(worktree.PathsOf(r.changes))), Author: r.author,
	})
	if err != nil {
		return root, false, err
	}
	if err := r.warnOfLeftOut(ctx, replayed.LeftOut); err != nil {
		return root, false, err
	}
	if replayed, err = r.screenHistory(ctx, root, tree, replayed); err != nil {
		return root, false, err
	}
	tip = replayed.Tip
	if tip.Tree == tree {
		return tip, false, nil
	}
	message := r.message
	if len(replayed.Skipped) > 0 {
		subject, rest, _ := strings.Cut(message, "\n")
		message = strings.TrimSpace(subject + "\n\n" + strings.Join(replayed.Skipped, "\n\n") + "\n" + rest)
	}
	tip, err = r.author.Commit(ctx, tree, message, tip.Commit)
	return tip, true, err
}

// uncommittedLeftOut returns the user's uncommitted files that the task built on. The new commit
// lacks them, and so may not stand alone.
func (m *merge) uncommittedLeftOut(ctx context.Context, p Plan) ([]string, error) {
	wt := m.worktree()
	if p.Undo || !wt.BaseIsUncommitted() && p.BaseBefore == wt.Base && len(wt.Dependencies) == 0 {
		return nil, nil
	}
	base := wt.Base
	if len(wt.Dependencies) > 0 {
		base = wt.Start
	}
	carried, err := m.repo.ChangedPaths(ctx, wt.Origin.Tree, base.Tree)
	if err != nil {
		return nil, err
	}
	inPendingBase, err := m.repo.ChangedPaths(ctx, wt.Origin.Tree, m.base)
	if err != nil {
		return nil, err
	}
	carried = append(carried, worktree.Intersect(inPendingBase, p.Uncommitted)...)
	slices.Sort(carried)
	missing, err := m.repo.ChangedPaths(ctx, m.work, p.To.Tree)
	return worktree.Intersect(missing, carried), err
}
