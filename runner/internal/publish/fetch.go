package publish

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Refresh fetches a task's branch and target, if it is published, so that a sync finds what is new there.
func (p Publisher) Refresh(ctx context.Context, ref, cwd string) error {
	t, err := p.Finder.Find(ctx, ref, cwd)
	if err != nil || t.Worktree == nil || t.Worktree.Publication == "" {
		return nil // the sync says what is wrong
	}
	unlock, err := p.Store.LockPublication(ctx, t.Worktree.Publication)
	if err != nil {
		return err
	}
	defer unlock()
	c := &call{Publisher: p, repo: *t.Repo, reply: &task.Published{}}
	if c.pub, err = p.Store.Publication(t.Worktree.Publication); c.pub == nil {
		return err
	}
	if err := c.fetch(ctx); err != nil {
		return err
	}
	return c.recordMerge(ctx)
}

// fetch looks at both branches, and records what has happened to the published one.
func (c *call) fetch(ctx context.Context) (err error) {
	pub := c.pub
	limited, stop := context.WithTimeout(ctx, c.Store.Config.CommandTimeout())
	defer stop()
	if c.target, err = c.repo.Fetch(limited, pub.TargetRemote, pub.Target); err != nil {
		return unreachable(pub.TargetRemote, err)
	}
	if c.target.Commit == "" {
		return task.Refuse(task.RefusedNoTarget, "%s has no branch %s", pub.TargetRemote, pub.Target).
			Advise("push it first").Give("target", "", "to name another")
	}
	if c.branch, err = c.repo.Fetch(limited, pub.Remote, pub.Branch); err != nil {
		return unreachable(pub.Remote, err)
	}
	if err := c.resolvePushing(ctx); err != nil {
		return err
	}
	switch {
	case c.branch.Commit == "" || c.branch == pub.Tip:
		return nil
	case pub.Tip.Commit == "":
		return task.Refuse(task.RefusedNoTarget, "%s exists already, and is not this work's", pub.Name()).
			Give("branch", "", "to choose another name")
	}
	return c.noteAddition(ctx)
}

func unreachable(remote string, err error) error {
	return task.Refuse(task.RefusedUnreachable, "%s cannot be reached: %w", remote, err).Advise("try again")
}

// resolvePushing finds out whether a push arrived, where the call that made it could not tell.
func (c *call) resolvePushing(ctx context.Context) error {
	pub := c.pub
	if pub.Pushing.Tip.Commit == "" {
		return nil
	}
	for _, tip := range []worktree.CommitID{c.branch.Commit, c.target.Commit} {
		if tip == "" {
			continue
		}
		arrived, err := c.repo.Contains(ctx, tip, pub.Pushing.Tip.Commit)
		if err != nil {
			return err
		} else if arrived {
			pub.Pushed, pub.Tip = pub.Pushing, pub.Pushing.Tip
		}
	}
	pub.Pushing = state.Push{}
	return c.save()
}

// noteAddition records other people's commits, which may have merged the target in or rewritten the branch.
func (c *call) noteAddition(ctx context.Context) error {
	pub := c.pub
	was, err := c.onTarget(ctx, pub.Tip)
	if err != nil {
		return err
	}
	a := state.Addition{From: pub.Tip.Tree, To: c.branch}
	if a.Onto, err = c.onTarget(ctx, c.branch); err != nil {
		return err
	}
	if a.FromOnTarget, _, err = c.repo.Overlay(ctx, worktree.ThreeWay{Base: was.Tree, Ours: a.From, Theirs: a.Onto.Tree}); err != nil {
		return err
	}
	holder, err := c.repo.InternalCommit(ctx, a.FromOnTarget, pub.Name()+" on a later target")
	if err != nil {
		return err
	}
	if err := c.pin(ctx, a.To.Commit, a.Onto.Commit, holder.Commit); err != nil {
		return err
	}
	pub.Tip, pub.Additions = c.branch, append(pub.Additions, a)
	return c.save()
}

// onTarget returns the target's latest commit that a commit of the branch has.
func (c *call) onTarget(ctx context.Context, tip worktree.Point) (worktree.Point, error) {
	shared, err := c.repo.MergeBase(ctx, tip.Commit, c.target.Commit)
	if err != nil {
		return worktree.Point{}, fmt.Errorf("compare %s with its target: %w", c.pub.Name(), err)
	}
	return c.repo.PointAt(ctx, shared)
}

// pin saves commits in the state folder for as long as any of the publication's tasks lasts.
func (c *call) pin(ctx context.Context, commits ...worktree.CommitID) error {
	for _, id := range c.pub.Tasks {
		if err := c.repo.Keep(ctx, worktree.KeepRequest{Owner: id, Commits: commits}); err != nil {
			return err
		}
	}
	return nil
}

// firstUnsynced returns a task that has yet to take in other people's commits, if there is one.
func (c *call) firstUnsynced() *state.Task {
	for _, t := range c.tasks {
		if len(c.pub.UnsyncedAdditions(t.Worktree)) > 0 {
			return t
		}
	}
	return nil
}
