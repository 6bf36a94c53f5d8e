package workspace

import (
	"cmp"
	"context"
	"errors"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A Target is what a task's work must fit, as it is now.
type Target struct {
	// Tip is the branch's commit, or the checkout's HEAD.
	Tip worktree.Point
	// Tree is the user's working files, or else Tip's.
	Tree worktree.TreeID
	// Untracked lists the files of Tree that the user does not track.
	Untracked []string
}

// Target looks where the last merge was aimed, or else where the task came from:
// the working files, as long as they are on its branch and it named no base.
func (w Workspace) Target(ctx context.Context) (t Target, err error) {
	wt := w.worktree()
	branch, checkout := cmp.Or(wt.SyncTarget.Branch, wt.Target), w.repo
	if wt.SyncTarget.Branch != "" {
		if checkout, err = w.repo.CheckoutOf(ctx, branch); err != nil {
			return t, err
		}
	}
	if checkout.Exists() {
		current, err := checkout.Branch(ctx)
		if err != nil {
			return t, err
		}
		if wt.SyncTarget.Files || !wt.BaseNamed && (current == branch || branch == "") {
			return w.workingFilesTarget(ctx, checkout)
		}
	}
	tip, err := w.repo.Tip(ctx, branch)
	if err != nil {
		return t, err
	}
	if tip.Commit == "" {
		return t, errors.New("the task has no target: its branch is gone, or it began on none")
	}
	return Target{Tip: tip, Tree: tip.Tree}, nil
}

func (w Workspace) workingFilesTarget(ctx context.Context, checkout worktree.Repo) (t Target, err error) {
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
	t.Tree, t.Untracked = files.Tree, files.Untracked
	t.Tip, err = w.repo.PointAt(ctx, files.Head)
	return t, err
}

// WorkingFiles snapshots a checkout as a target of apply: with the files that an
// earlier apply of this task left there, even if git ignores them.
func (w Workspace) WorkingFiles(ctx context.Context, checkout worktree.Repo) (*snapshot.Files, error) {
	var applied []string
	for _, l := range w.worktree().ActiveLandings() {
		if l.Target == "" {
			paths, err := w.repo.ChangedPaths(ctx, l.From.Tree, l.To.Tree)
			if err != nil {
				return nil, err
			}
			applied = append(applied, paths...)
		}
	}
	files, err := snapshot.ReadFiles(ctx, checkout, rawPaths(w.worktree().Included)...)
	if err != nil {
		return nil, err
	}
	if err := files.Include(ctx, applied); err != nil {
		files.Close()
		return nil, err
	}
	return files, nil
}
