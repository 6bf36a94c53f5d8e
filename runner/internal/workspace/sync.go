package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/worktree"
)

// ErrNoTarget is the error for a task whose branch and checkout have both gone.
var ErrNoTarget = errors.New("the task has no target: its branch is gone, or it began on none")

// A Target is what a task's work must fit, as it is now.
type Target struct {
	// Tip is the branch's commit, or the checkout's HEAD.
	Tip worktree.Point
	// Tree is the user's working files if Working is set, and else Tip's.
	Tree    string
	Working bool
}

// Target looks where the last merge was aimed, or else where the task came from:
// the working files, as long as they are on its branch and it named no base.
func (w Workspace) Target(ctx context.Context) (t Target, err error) {
	wt := w.record.Worktree
	branch, checkout := cmp.Or(wt.Aim.Target, wt.Target), w.repo
	if wt.Aim.Target != "" {
		if checkout, err = w.repo.Holder(ctx, branch); err != nil {
			return t, err
		}
	}
	if checkout.Exists() {
		current, err := checkout.Branch(ctx)
		if err != nil {
			return t, err
		}
		if wt.Aim.Apply || !wt.Pinned && (current == branch || branch == "") {
			return w.workingFiles(ctx, checkout)
		}
	}
	tip, err := w.repo.Tip(ctx, branch)
	if tip == "" {
		return t, cmp.Or(err, ErrNoTarget)
	}
	t.Tip, err = w.repo.PointAt(ctx, tip)
	t.Tree = t.Tip.Tree
	return t, err
}

func (w Workspace) workingFiles(ctx context.Context, checkout worktree.Repo) (t Target, err error) {
	unlock, err := landing.LockToRead(ctx, w.store, w.repo)
	if err != nil {
		return t, err
	}
	defer unlock()
	files, err := w.WorkingFiles(ctx, checkout)
	if err != nil {
		return t, err
	}
	defer files.Close()
	t.Tree, t.Working = files.Tree, true
	t.Tip, err = w.repo.PointAt(ctx, files.Head)
	return t, err
}

// WorkingFiles snapshots a checkout as a target of apply: with the files that an
// earlier apply of this task left there, even if git ignores them.
func (w Workspace) WorkingFiles(ctx context.Context, checkout worktree.Repo) (*worktree.Files, error) {
	var applied []string
	for _, l := range w.record.Worktree.Landings {
		if l.Target == "" {
			paths, err := w.repo.ChangedPaths(ctx, l.From.Tree, l.To.Tree)
			if err != nil {
				return nil, err
			}
			applied = append(applied, paths...)
		}
	}
	files, err := checkout.Files(ctx)
	if err != nil {
		return nil, err
	}
	if err := files.Include(ctx, applied); err != nil {
		files.Close()
		return nil, err
	}
	return files, nil
}

// Sync merges the target into the worktree, which must have just been captured, and
// returns the conflicts that it leaves there. The target's changes go into the
// pending base too, so they are not counted as the agent's.
func (w Workspace) Sync(ctx context.Context) (conflicts []string, err error) {
	wt := w.record.Worktree
	target, err := w.Target(ctx)
	if err != nil {
		return nil, err
	}
	// Measured from the commit, uncommitted work that the user has put away since
	// stays in the worktree. Only for apply must the base follow their files exactly.
	seen := cmp.Or(wt.Synced.Tip, wt.Origin)
	if target.Working && wt.Aim.Apply {
		seen = cmp.Or(wt.Synced.Files, wt.Start)
	}
	now, err := w.repo.Record(ctx, target.Tree, w.record.ID+": the target", target.Tip.Commit)
	if err != nil {
		return nil, err
	}
	// What the base has beyond the target stays: carried files, setup's, landed work.
	pending, err := w.overlay(ctx, seen.Tree, wt.Pending.Tree, now.Tree, wt.Pending.Commit, now.Commit)
	if err != nil || pending.Tree == wt.Pending.Tree {
		return nil, err
	}
	committed, err := w.repo.PointAt(ctx, wt.Head)
	if err != nil {
		return nil, err
	}
	head, err := w.overlay(ctx, wt.Pending.Tree, committed.Tree, pending.Tree, wt.Head, pending.Commit)
	if err != nil {
		return nil, err
	}
	tree, conflicts, err := w.repo.Merge(ctx, wt.Pending.Tree, wt.Work.Tree, pending.Tree)
	if err != nil {
		return nil, err
	}
	work, err := w.repo.Record(ctx, tree, w.record.ID+": the task's files", head.Commit, wt.Work.Commit)
	if err != nil {
		return nil, err
	}
	changes, err := w.repo.Changes(ctx, wt.Work.Tree, tree)
	if err != nil {
		return nil, err
	}
	if obstacles := w.Checkout().Obstacles(changes); len(obstacles) > 0 {
		return nil, fmt.Errorf("the target has files where the worktree has ignored ones: %s", text.Some(obstacles))
	}
	// The record goes first: files that were ahead of it would pass for the agent's work.
	wt.Pending, wt.Work, wt.Head = pending, work, head.Commit
	wt.Synced = store.Synced{Unwritten: true, Tip: target.Tip, Files: now}
	ctx = context.WithoutCancel(ctx)
	if err := errors.Join(w.Pin(ctx), w.store.Save(w.record)); err != nil {
		return nil, err
	}
	return conflicts, w.finishSync(ctx)
}

// overlay is a merge in which theirs wins each file that conflicts.
func (w Workspace) overlay(ctx context.Context, base, ours, theirs string, parents ...string) (worktree.Point, error) {
	tree, err := w.repo.Overlay(ctx, base, ours, theirs)
	if err != nil {
		return worktree.Point{}, err
	}
	return w.repo.Record(ctx, tree, "Bring in the target's changes", parents...)
}

// finishSync brings the worktree up to a sync that the record has. Every capture
// calls it first, in case one was cut short.
func (w Workspace) finishSync(ctx context.Context) error {
	wt := w.record.Worktree
	if !wt.Synced.Unwritten {
		return nil
	}
	baseline, err := w.Checkout().OpenBaseline(w.baselineDir())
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
func (w Workspace) Unresolved(ctx context.Context, tree string) ([]string, error) {
	if wt := w.record.Worktree; wt.Synced.Files.Commit != "" {
		return w.repo.WithMarkers(ctx, wt.Pending.Tree, tree)
	}
	return nil, nil
}
