package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coppice/coppice/runner/internal/landing"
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
	seen := cmp.Or(wt.Synced.Tip, wt.Origin)
	if target.Working {
		seen = cmp.Or(wt.Synced.Files, wt.Start)
	}
	if target.Tree == seen.Tree {
		return nil, nil
	}
	now, err := w.repo.Record(ctx, target.Tree, w.record.ID+": the target", target.Tip.Commit)
	if err != nil {
		return nil, err
	}
	// What the base has beyond the target stays: carried files, setup's, landed work.
	pending, err := w.overlay(ctx, seen.Tree, wt.Pending.Tree, now.Tree, wt.Pending.Commit, now.Commit)
	if err != nil {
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
	ctx = context.WithoutCancel(ctx)
	if err := w.rewrite(ctx, work.Tree); err != nil {
		return nil, err
	}
	wt.Pending, wt.Work, wt.Head, wt.Synced.Tip, wt.Synced.Files = pending, work, head.Commit, target.Tip, now
	return conflicts, errors.Join(w.store.Save(w.record), w.Pin(ctx), w.Checkout().SetHead(ctx, head.Commit))
}

// overlay is a merge in which theirs wins each file that conflicts.
func (w Workspace) overlay(ctx context.Context, base, ours, theirs string, parents ...string) (worktree.Point, error) {
	tree, err := w.repo.Overlay(ctx, base, ours, theirs)
	if err != nil {
		return worktree.Point{}, err
	}
	return w.repo.Record(ctx, tree, "Bring in the target's changes", parents...)
}

// rewrite turns the worktree's files into tree.
func (w Workspace) rewrite(ctx context.Context, tree string) error {
	wt, checkout := w.record.Worktree, w.Checkout()
	changes, err := w.repo.Changes(ctx, wt.Work.Tree, tree)
	if err != nil {
		return err
	}
	if obstacles := checkout.Obstacles(changes); len(obstacles) > 0 {
		return fmt.Errorf("the target has files where the worktree has ignored ones: %s", text.Some(obstacles))
	}
	baseline, err := checkout.OpenBaseline(w.baselineDir())
	if err != nil {
		return err
	}
	// From here on the files may hold markers, which a merge must know to look for.
	wt.Synced.Ever = true
	if err := w.store.Save(w.record); err != nil {
		return err
	}
	return baseline.Apply(ctx, wt.Work.Tree, tree)
}

// Unresolved returns the files in tree that still hold a sync's conflict markers.
func (w Workspace) Unresolved(ctx context.Context, tree string) ([]string, error) {
	if wt := w.record.Worktree; wt.Synced.Ever {
		return w.repo.WithMarkers(ctx, wt.Pending.Tree, tree)
	}
	return nil, nil
}
