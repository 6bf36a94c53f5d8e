package publish

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/forge"
	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// lockWait is how long a search for merged work waits for a lock. It can be short, since the lock's holder or the next
// search does the same work.
const lockWait = 20 * time.Millisecond

// RecordMerges marks as merged the published tasks whose targets have their work, as far as has been fetched. It
// contacts no remote, and costs nothing while no target moves.
func (p Publisher) RecordMerges(ctx context.Context) {
	for _, id := range p.Store.Publications() {
		if err := p.recordMergeOffline(ctx, id); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			slog.Debug("cannot tell whether published work is merged", "publication", id, "error", err)
		}
	}
}

func (p Publisher) recordMergeOffline(ctx context.Context, id string) error {
	soon, stop := context.WithTimeout(ctx, lockWait)
	defer stop()
	unlock, err := p.Store.LockPublication(soon, id)
	if err != nil {
		return err
	}
	defer unlock()
	c := &call{Publisher: p, reply: &task.Published{}}
	if c.pub, err = p.Store.Publication(id); c.pub == nil {
		return err
	}
	exists := func(id string) bool { return !p.Store.Deleted(id) }
	if !slices.ContainsFunc(c.pub.Tasks, exists) {
		return p.Store.DeletePublication(id)
	}
	c.repo = c.pub.Repo
	if c.target, err = c.repo.TipOf(ctx, c.pub.Destination().TargetRef()); c.target.Commit == "" {
		return err
	}
	return c.recordMerge(ctx)
}

// recordMerge looks for the last push on the target. If it is there, each task's work lands, and the publication ends.
func (c *call) recordMerge(ctx context.Context) (err error) {
	pub := c.pub
	saysMerged := c.request != nil && c.request.State == forge.Merged
	if pub.Tip.Commit == "" {
		return nil
	}
	if pub.MergedAs.Commit == "" && (pub.Searched != c.target.Commit || saysMerged) {
		if pub.MergedAs, err = c.findOnTarget(ctx); err != nil {
			return err
		}
		pub.Searched = c.target.Commit
		if err := c.save(); err != nil {
			return err
		}
	}
	if pub.MergedAs.Commit == "" {
		return nil
	}
	all := true
	for _, id := range pub.Tasks {
		landed, err := c.land(ctx, id)
		if all = all && landed; err != nil {
			return err
		}
	}
	if !all {
		return nil
	}
	return c.Store.DeletePublication(pub.ID)
}

// findOnTarget returns a commit of the target's that has the last push, or none. A squash or a rebase leaves no
// ancestry, so it also takes the forge's word, or goes by content.
func (c *call) findOnTarget(ctx context.Context) (none worktree.Point, err error) {
	pushed := c.pub.Pushed.Tip
	if has, err := c.repo.Contains(ctx, c.target.Commit, pushed.Commit); err != nil || has {
		return c.target, err
	}
	if r := c.request; r != nil && r.State == forge.Merged && r.MergeCommit != "" {
		fetched, _ := c.repo.Contains(ctx, c.target.Commit, worktree.CommitID(r.MergeCommit))
		if whole, _ := c.repo.Contains(ctx, worktree.CommitID(r.Head), pushed.Commit); fetched && (whole || r.Head == string(c.pub.Tip.Commit)) {
			return c.repo.PointAt(ctx, worktree.CommitID(r.MergeCommit))
		}
	}
	for _, tip := range slices.Compact([]worktree.Point{c.pub.Tip, pushed}) {
		if found, err := c.findByContent(ctx, tip); err != nil || found.Commit != "" {
			return found, err
		}
	}
	return none, nil
}

// findByContent returns the target's first commit that has all the change of one of the branch's, or none.
func (c *call) findByContent(ctx context.Context, tip worktree.Point) (none worktree.Point, err error) {
	const mostCommits = 200
	from, err := c.onTarget(ctx, tip)
	if err != nil {
		return none, err
	}
	touched, err := c.repo.ChangedPaths(ctx, from.Tree, tip.Tree)
	if err != nil || len(touched) == 0 {
		return none, err
	}
	commits, err := c.repo.Ancestry(ctx, []worktree.CommitID{c.target.Commit}, from.Commit, c.pub.Searched)
	if err != nil {
		return none, err
	}
	tried := 0
	for _, commit := range slices.Backward(commits) {
		// It takes no trial merge to see that a commit has left one of the files as it was.
		moved, err := c.repo.ChangedPaths(ctx, from.Tree, commit.Tree)
		if err != nil {
			return none, err
		}
		if len(worktree.Intersect(touched, moved)) < len(touched) || tried >= mostCommits && commit.Point != c.target {
			continue
		}
		tried++
		if has, err := landing.HasChange(ctx, c.repo, commit.Tree, landing.Change{From: from.Tree, To: tip.Tree}); err != nil || has {
			return commit.Point, err
		}
	}
	return none, nil
}

// land records that a task's pushed work is on the target. What it has done since stays pending. It reports false for a
// task that is busy, which a later look takes up.
func (c *call) land(ctx context.Context, id string) (bool, error) {
	soon, stop := context.WithTimeout(ctx, lockWait)
	defer stop()
	unlock, err := c.Store.LockTask(soon, id)
	if err != nil {
		return false, ctx.Err()
	}
	defer unlock()
	t, err := c.Store.Get(id)
	switch {
	case errors.Is(err, store.ErrNotFound) || err == nil && t.Worktree.Publication != c.pub.ID:
		return true, nil
	case err != nil || !t.Finished():
		return false, err
	}
	space, pub := workspace.Of(c.Store, t), c.pub
	l := state.Landing{
		Strategy: task.StrategySquash, Target: pub.Destination().Target, Found: true,
		Onto: pub.MergedAs, From: pub.MergedAs, To: pub.MergedAs, BaseBefore: t.Worktree.PendingBase,
		Published: &state.PublishedAs{Remote: pub.Remote, Branch: pub.Branch, URL: pub.URL},
	}
	if l.BaseAfter, err = c.landedWork(ctx, t); err != nil {
		return false, err
	}
	if l.BaseAfter == t.Worktree.Work {
		l.TurnsLanded = len(t.Turns)
	}
	if err := space.PinLanding(ctx, l); err != nil {
		return false, err
	}
	return true, space.Update(func(t *state.Task) error {
		if t.Worktree.Publication = ""; l.BaseAfter.Tree == l.BaseBefore.Tree {
			return nil
		}
		return t.Land(l)
	})
}

// landedWork returns a task's pending base with the part of its work that the target now has.
func (c *call) landedWork(ctx context.Context, t *state.Task) (worktree.Point, error) {
	wt, pushed := t.Worktree, c.pub.Pushed.Works[t.ID]
	if wt.Work.Tree == pushed.Work {
		return wt.Work, nil
	}
	tree, _, err := c.repo.Overlay(ctx, worktree.ThreeWay{Base: pushed.Base, Ours: wt.PendingBase.Tree, Theirs: pushed.Work})
	if err != nil {
		return wt.Work, err
	}
	// What has changed since the push may have come from others, who put it on the branch.
	if has, err := landing.HasChange(ctx, c.repo, c.pub.MergedAs.Tree, landing.Change{From: tree, To: wt.Work.Tree}); err != nil || has {
		return wt.Work, err
	}
	return c.repo.CommitIfChanged(ctx, wt.PendingBase, tree, t.ID+": the part that was published")
}
