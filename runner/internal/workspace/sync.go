package workspace

import (
	"context"
	"errors"
	"fmt"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/worktree"
)

// Sync merges the target into the worktree, which must have just been captured, and
// returns the conflicts that it leaves there. The target's changes go into the
// pending base too, so they are not counted as the agent's.
func (w Workspace) Sync(ctx context.Context) (conflicts []string, err error) {
	wt := w.record.Worktree
	target, err := w.Target(ctx)
	if err != nil {
		return nil, err
	}
	base, dependencies, err := w.asLanded(ctx)
	if err != nil {
		return nil, err
	}
	pending, err := w.advancedBase(ctx, base, target)
	if err != nil {
		return nil, err
	}
	if pending.Tree == wt.Pending.Tree {
		wt.Dependencies = dependencies
		wt.Synced.Tip = target.Tip // the user may have amended or rebased
		return nil, nil
	}
	committed, err := w.repo.PointAt(ctx, wt.Head)
	if err != nil {
		return nil, err
	}
	headTree, _, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: wt.Pending.Tree, Ours: committed.Tree, Theirs: pending.Tree})
	if err != nil {
		return nil, err
	}
	head, err := w.repo.InternalCommit(ctx, headTree, syncMessage, wt.Head, pending.Commit)
	if err != nil {
		return nil, err
	}
	tree, conflicts, err := w.repo.Merge(ctx, worktree.ThreeWay{Base: wt.Pending.Tree, Ours: wt.Work.Tree, Theirs: pending.Tree})
	if err != nil {
		return nil, err
	}
	work, err := w.repo.InternalCommit(ctx, tree, w.record.ID+": the task's files", head.Commit, wt.Work.Commit)
	if err != nil {
		return nil, err
	}
	changes, err := w.repo.Changes(ctx, wt.Work.Tree, tree)
	if err != nil {
		return nil, err
	}
	remake, err := w.makeWay(ctx, changes)
	if err != nil {
		return nil, err
	}
	wt.Dependencies = dependencies
	// The record goes first: files that were ahead of it would pass for the agent's work.
	wt.Pending, wt.Work, wt.Head = pending, work, head.Commit
	wt.Synced = store.Synced{Ever: true, Unwritten: true, Tip: target.Tip}
	if err := errors.Join(w.Pin(context.WithoutCancel(ctx)), w.store.Save(w.record)); err != nil {
		return nil, err
	}
	if !remake {
		return conflicts, w.finishSync(context.WithoutCancel(ctx))
	}
	w.record.Turn().Before = worktree.Point{}
	warnings, err := w.Open(ctx)
	w.record.Turn().Warnings = append(w.record.Turn().Warnings, warnings...)
	return conflicts, err
}

// advancedBase returns the pending base with the target's changes. What it has beyond
// the target stays: carried files, even if the user has put them away since, what
// setup changed, and landed work.
func (w Workspace) advancedBase(ctx context.Context, pending worktree.TreeID, target Target) (base worktree.Point, err error) {
	wt := w.record.Worktree
	tree, overridden, err := w.repo.Overlay(ctx, worktree.ThreeWay{Base: wt.Upstream().Tree, Ours: pending, Theirs: target.Tree})
	if err != nil {
		return base, err
	}
	if published := wt.Published(); len(published) > 0 && len(overridden) > 0 {
		return base, fmt.Errorf("the work on %s conflicts with the target in %s; make it pending again by merge_task with undo, then sync", published[0].Target, text.Some(overridden))
	}
	// Where the work cannot land, the base must become the target's own, or the same
	// conflict would come back: one with a lock file that setup had changed, say.
	_, stuck, err := w.repo.Merge(ctx, worktree.ThreeWay{Base: wt.Pending.Tree, Ours: target.Tree, Theirs: wt.Work.Tree})
	if err == nil {
		tree, err = w.repo.TakePaths(ctx, worktree.TakeRequest{Into: tree, From: target.Tree, Paths: stuck})
	}
	if err != nil {
		return base, err
	}
	return w.repo.InternalCommit(ctx, tree, syncMessage, wt.Pending.Commit, target.Tip.Commit)
}

const syncMessage = "Bring in the target's changes"

// makeWay checks that the worktree can take the changes. If a submodule moves, it
// removes the worktree to be made again: left behind, that would read as moved back.
func (w Workspace) makeWay(ctx context.Context, changes []worktree.Change) (removed bool, err error) {
	if obstacles := w.Checkout().Obstacles(changes); len(obstacles) > 0 {
		return false, fmt.Errorf("the target has files where the worktree has ignored ones: %s", text.Some(obstacles))
	}
	var moved []string
	for _, c := range changes {
		if c.Submodule() || c.WasSubmodule() {
			moved = append(moved, c.Path)
		}
	}
	if len(moved) == 0 {
		return false, nil
	}
	snapshot, err := w.Peek(ctx)
	if err != nil {
		return false, err
	}
	if both := worktree.Overlap(moved, snapshot.Repos); len(both) > 0 {
		return false, fmt.Errorf("the target has moved a submodule that the task worked in: %s", text.Some(both))
	}
	warnings, err := w.Remove(ctx)
	w.record.Turn().Warnings = append(w.record.Turn().Warnings, warnings...)
	return true, err
}

// finishSync brings the worktree up to a sync that the record has. Every capture
// calls it first, in case one was cut short.
func (w Workspace) finishSync(ctx context.Context) error {
	wt := w.record.Worktree
	if !wt.Synced.Unwritten {
		return nil
	}
	baseline, err := w.baseline()
	if err != nil {
		return err
	}
	found, err := baseline.Checkpoint(ctx)
	if err == nil && found.Tree != w.record.Turn().Before.Tree && found.Tree != wt.Work.Tree {
		_, err = w.pinAside(ctx, found.Tree) // half written, and perhaps edited since
	}
	if err == nil {
		err = baseline.Apply(ctx, found.Tree, wt.Work.Tree)
	}
	if err == nil {
		err = w.Checkout().SetHead(ctx, wt.Head)
	}
	if err != nil {
		return fmt.Errorf("finish the sync: %w", err)
	}
	wt.Synced.Unwritten, w.record.Turn().Before = false, wt.Work
	return errors.Join(w.Pin(ctx), w.store.Save(w.record))
}

// Unresolved returns the files in tree that still hold a sync's conflict markers.
func (w Workspace) Unresolved(ctx context.Context, tree worktree.TreeID) ([]string, error) {
	if wt := w.record.Worktree; wt.Synced.Ever {
		return w.repo.WithMarkers(ctx, wt.Pending.Tree, tree)
	}
	return nil, nil
}
