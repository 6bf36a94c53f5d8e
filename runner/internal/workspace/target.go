package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A Target is what a task's work must fit, as it is now.
type Target struct {
	// Tip is the branch's commit, or the checkout's HEAD.
	Tip worktree.Point
	// Tree is the user's working files, or else Tip's, with the task's landings that are on their way there.
	Tree worktree.TreeID
	// Untracked lists the files of Tree that the user does not track.
	Untracked []string
}

// FindDestination reads a target argument: a local branch, a remote-tracking one, or the path of a checkout.
func (w Workspace) FindDestination(ctx context.Context, name string) (d state.Destination, err error) {
	for _, checkout := range append(w.repo.Checkouts(), w.repo) {
		if checkout.Root == filepath.Clean(name) && checkout.Exists() {
			d.Target, err = checkout.Branch(ctx)
			d.TargetFiles = true
			return d, err
		}
	}
	if tip, err := w.repo.Tip(ctx, name); err != nil || tip.Commit != "" {
		return state.Destination{Target: name}, err
	}
	if remote := w.repo.RemoteBranch(ctx, name); remote != "" {
		return state.Destination{Target: remote, RemoteTarget: true}, nil
	}
	if wt := w.worktree(); name == wt.Target && wt.Origin.Commit == "" { // it has no commit yet
		return wt.Destination, nil
	}
	return d, task.Refuse(task.RefusedNoTarget, "there is no branch %q", name).Give("target", "", "to name another")
}

// FilesOf returns the checkout whose working files stand for a target, and false if only its commits count. Unless
// the target says so, that is the one that the task came from, while it is on the target and no base was named.
func (w Workspace) FilesOf(ctx context.Context, d state.Destination) (_ worktree.Repo, found bool, err error) {
	checkout := w.repo
	switch {
	case d.RemoteTarget:
		return checkout, false, nil
	case d.TargetFiles && d.Target != "":
		checkout, err = w.repo.CheckoutOf(ctx, d.Target)
		return checkout, checkout.Exists(), err
	case !checkout.Exists() || w.worktree().BaseNamed && !d.TargetFiles:
		return checkout, false, nil
	}
	current, err := checkout.Branch(ctx)
	return checkout, current == d.Target || d.Target == "", err
}

// LandsOn returns the tree that a merge would meet. For a remote-tracking target that is the local branch, which it
// then names, if that has commits of its own.
func (w Workspace) LandsOn(ctx context.Context) (tree worktree.TreeID, localBranch string, err error) {
	d := w.worktree().Destination
	if localBranch, err = w.localBranchAhead(ctx, d); err != nil {
		return "", "", err
	}
	if localBranch != "" {
		d = state.Destination{Target: localBranch}
	}
	target, err := w.readTarget(ctx, d)
	return target.Tree, localBranch, err
}

// Forecast is LandsOn for the time when the task's dependencies have landed.
func (w Workspace) Forecast(ctx context.Context) (tree worktree.TreeID, localBranch string, err error) {
	if tree, localBranch, err = w.LandsOn(ctx); err != nil {
		return "", "", err
	}
	for _, dependency := range w.worktree().Dependencies {
		if tree, err = w.addEarlierWork(ctx, tree, dependency); err != nil {
			return "", "", err
		}
	}
	return tree, localBranch, nil
}

func (w Workspace) localBranchAhead(ctx context.Context, d state.Destination) (string, error) {
	if !d.RemoteTarget || len(w.worktree().BranchLandings()) > 0 {
		return "", nil
	}
	local, err := w.repo.LocalBranch(ctx, d.Target)
	if err != nil || local == "" {
		return "", err
	}
	tip, err := w.repo.Tip(ctx, local)
	if err != nil {
		return "", err
	}
	remote, err := w.repo.TipOf(ctx, d.TargetRef())
	if err != nil || remote.Commit == "" || remote == tip {
		return "", err
	}
	if ahead, err := w.repo.Contains(ctx, tip.Commit, remote.Commit); err != nil || !ahead {
		return "", err
	}
	return local, nil
}

func (w Workspace) readTarget(ctx context.Context, d state.Destination) (t Target, err error) {
	checkout, hasFiles, err := w.FilesOf(ctx, d)
	if err != nil {
		return t, err
	}
	if hasFiles {
		t, err = w.workingFilesTarget(ctx, checkout)
	} else {
		t, err = w.branchTarget(ctx, d)
	}
	if err != nil {
		return t, err
	}
	t.Tree, err = w.withLandingsOnTheirWay(ctx, t)
	return t, err
}

func (w Workspace) branchTarget(ctx context.Context, d state.Destination) (Target, error) {
	tip, err := w.repo.TipOf(ctx, d.TargetRef())
	switch {
	case err != nil:
		return Target{}, err
	case d.Target == "":
		return Target{}, errors.New("the task has no target, since it began on no branch")
	case tip.Commit == "":
		return Target{}, fmt.Errorf("the task's target, %s, is gone", d.Target)
	}
	return Target{Tip: tip, Tree: tip.Tree}, nil
}

// withLandingsOnTheirWay adds to the target's tree the task's work that waits for a push or a pull request. Later
// work builds on that, and would otherwise seem to conflict with a target that lacks it.
func (w Workspace) withLandingsOnTheirWay(ctx context.Context, t Target) (worktree.TreeID, error) {
	tree := t.Tree
	for _, l := range w.worktree().ActiveLandings() {
		if l.Strategy != task.StrategyBranch && !l.NewTarget.RemoteTarget {
			continue
		}
		var err error
		if tree, err = w.addLanding(ctx, tree, l, t.Tip.Commit); err != nil {
			return "", err
		}
	}
	return tree, nil
}

// addLanding merges a landing's work into a tree, unless the commit tip has the landing. If it conflicts, the tree
// stays as it is: the work has arrived in another form, or will conflict when it does.
func (w Workspace) addLanding(
	ctx context.Context, tree worktree.TreeID, l state.Landing, tip worktree.CommitID,
) (worktree.TreeID, error) {
	if l.Target != "" && tip != "" {
		if has, err := w.repo.Contains(ctx, tip, l.To.Commit); err != nil || has {
			return tree, err
		}
	}
	merged, conflicts, err := w.repo.Merge(ctx,
		worktree.ThreeWay{Base: l.BaseBefore.Tree, Ours: tree, Theirs: l.BaseAfter.Tree})
	if len(conflicts) > 0 {
		return tree, err
	}
	return merged, err
}

func (w Workspace) workingFilesTarget(ctx context.Context, checkout worktree.Repo) (t Target, err error) {
	unlock, err := landing.LockToRead(ctx, w.store, w.repo)
	if err != nil {
		return t, err
	}
	defer unlock()
	files, err := w.workingFiles(ctx, checkout, snapshot.Look)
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
	return w.workingFiles(ctx, checkout, snapshot.ReadFiles)
}

func (w Workspace) workingFiles(
	ctx context.Context, checkout worktree.Repo, read func(context.Context, worktree.Repo, ...string) (*snapshot.Files, error),
) (*snapshot.Files, error) {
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
	files, err := read(ctx, checkout, rawPaths(w.worktree().Included)...)
	if err != nil {
		return nil, err
	}
	if err := files.Include(ctx, applied); err != nil {
		files.Close()
		return nil, err
	}
	return files, nil
}
