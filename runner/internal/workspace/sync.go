package workspace

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

const syncMessage = "Bring in the target's changes"

// Sync merges the target into the worktree, which must have just been captured, and returns the
// conflicts that it leaves there. The target's changes go into the pending base too, so they are
// not counted as the agent's.
func (w Workspace) Sync(ctx context.Context) (conflicts []string, err error) {
	s, conflicts, err := w.planSync(ctx)
	if err != nil {
		return nil, err
	}
	if s.Work != w.worktree().Work {
		if err := w.makeRoomForSync(ctx, s.Work.Tree); err != nil {
			return nil, err
		}
	}
	if err := w.pinAndUpdate(context.WithoutCancel(ctx), func(t *state.Task) error { return t.BeginSync(s) }); err != nil {
		return nil, err
	}
	if w.worktree().Folder == state.Absent {
		return conflicts, w.OpenTurn(ctx)
	}
	return conflicts, w.writeSync(context.WithoutCancel(ctx))
}

// planSync makes the commits of a sync, and changes nothing else.
func (w Workspace) planSync(ctx context.Context) (s state.Sync, conflicts []string, err error) {
	wt := w.worktree()
	target, err := w.Target(ctx)
	if err != nil {
		return s, nil, err
	}
	base, dependencies, err := w.dependenciesAsLanded(ctx)
	if err != nil {
		return s, nil, err
	}
	s = state.Sync{PendingBase: wt.PendingBase, Work: wt.Work, Head: wt.Head, Tip: target.Tip, Dependencies: dependencies}
	if base, err = w.advanceBase(ctx, base, target); err != nil || base == wt.PendingBase.Tree {
		return s, nil, err
	}
	s.PendingBase, err = w.repo.InternalCommit(ctx, base, syncMessage, wt.PendingBase.Commit, target.Tip.Commit)
	if err != nil {
		return s, nil, err
	}
	// HEAD gets the target's changes too, so that what the agent had not committed stays uncommitted.
	head, err := w.repo.PointAt(ctx, wt.Head)
	if err != nil {
		return s, nil, err
	}
	tree, _, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: wt.PendingBase.Tree, Ours: head.Tree, Theirs: base})
	if err != nil {
		return s, nil, err
	}
	if head, err = w.repo.InternalCommit(ctx, tree, syncMessage, wt.Head, s.PendingBase.Commit); err != nil {
		return s, nil, err
	}
	tree, conflicts, err = w.repo.Merge(ctx, worktree.ThreeWay{Base: wt.PendingBase.Tree, Ours: wt.Work.Tree, Theirs: base})
	if err != nil {
		return s, nil, err
	}
	s.Head = head.Commit
	s.Work, err = w.repo.InternalCommit(ctx, tree, w.Task().ID+": the task's files", head.Commit, wt.Work.Commit)
	return s, conflicts, err
}

// advanceBase returns a pending base with the target's changes. What it has beyond the target stays:
// the user's uncommitted files, even if they have put those away since, what setup changed, and
// landed work.
func (w Workspace) advanceBase(ctx context.Context, base worktree.TreeID, target Target) (worktree.TreeID, error) {
	wt := w.worktree()
	tree, overridden, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: wt.Upstream().Tree, Ours: base, Theirs: target.Tree})
	if err != nil {
		return "", err
	}
	if published := wt.PublishedLandings(); len(published) > 0 && len(overridden) > 0 {
		return "", fmt.Errorf("the work on %s conflicts with the target in %s; undo that landing to make it pending "+
			"again, then sync", published[0].Target, text.Some(overridden))
	}
	// Where the work conflicts, the base must take the target's own file, or the same conflict would
	// come back: one with a lock file that setup had changed, say.
	_, conflicts, err := w.repo.Merge(ctx,
		worktree.ThreeWay{Base: wt.PendingBase.Tree, Ours: target.Tree, Theirs: wt.Work.Tree})
	if err != nil {
		return "", err
	}
	return w.repo.TakePaths(ctx, worktree.TakeRequest{Into: tree, From: target.Tree, Paths: conflicts})
}

// makeRoomForSync checks that the worktree can become a tree. If that moves a submodule, it removes
// the worktree to be made again: a submodule that stayed behind would read as moved back.
func (w Workspace) makeRoomForSync(ctx context.Context, tree worktree.TreeID) error {
	changes, err := w.repo.Changes(ctx, w.worktree().Work.Tree, tree)
	if err != nil {
		return err
	}
	if obstacles := w.Checkout().Obstacles(changes); len(obstacles) > 0 {
		return fmt.Errorf("the target has files where the worktree has ignored ones: %s", text.Some(obstacles))
	}
	var moved []string
	for _, c := range changes {
		if c.Submodule() || c.WasSubmodule() {
			moved = append(moved, c.Path)
		}
	}
	if len(moved) == 0 {
		return nil
	}
	found, err := w.Peek(ctx)
	if err != nil {
		return err
	}
	if both := worktree.Overlap(moved, found.Repos); len(both) > 0 {
		return fmt.Errorf("the target has moved a submodule that the task worked in: %s", text.Some(both))
	}
	return w.Remove(ctx)
}

// writeSync brings the worktree up to a sync that the record has. Every capture calls it first, in
// case one was cut short.
func (w Workspace) writeSync(ctx context.Context) error {
	wt := w.worktree()
	if wt.Folder != state.Syncing {
		return nil
	}
	baseline, err := snapshot.OpenBaseline(w.Checkout(), w.baselineDir())
	if err != nil {
		return err
	}
	found, err := baseline.Checkpoint(ctx, func(snapshot.Snapshot) error { return nil })
	if err != nil {
		return err
	}
	if found.Tree != w.Task().Turn().Before.Tree && found.Tree != wt.Work.Tree {
		if _, err := w.pinAside(ctx, found.Tree); err != nil { // it is half written, and perhaps edited since
			return err
		}
	}
	if err := baseline.Apply(ctx, found.Tree, wt.Work.Tree); err != nil {
		return fmt.Errorf("finish the sync: %w", err)
	}
	if err := w.Checkout().SetHead(ctx, wt.Head); err != nil {
		return err
	}
	return w.pinAndUpdate(ctx, (*state.Task).CompleteSync)
}

// Unresolved returns the files in tree that still hold a sync's conflict markers.
func (w Workspace) Unresolved(ctx context.Context, tree worktree.TreeID) ([]string, error) {
	if wt := w.worktree(); wt.Synced.Ever {
		return w.repo.WithMarkers(ctx, wt.PendingBase.Tree, tree)
	}
	return nil, nil
}
