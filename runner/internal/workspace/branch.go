package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/worktree"
)

// attachBranch puts a new folder on the branch that the task was on, or asked for. The first time, the user's
// repository gets that branch too.
func (w Workspace) attachBranch(ctx context.Context, head worktree.CommitID) error {
	wt := w.worktree()
	branch := wt.Own.OnBranch
	if !wt.BaseFinal || wt.BranchTip == "" && len(wt.Own.Refs) == 0 {
		branch = cmp.Or(branch, wt.Branch)
	}
	if branch == "" {
		return nil
	}
	if wt.BaseFinal {
		if elsewhere, err := w.repo.CheckoutOf(ctx, branch); err != nil || elsewhere.Root != "" {
			w.Warn(branch + " is checked out elsewhere, so the worktree is on a detached HEAD")
			return err
		}
	} else if wt.Origin.Commit != "" {
		if err := w.moveBranch(ctx, "", wt.Origin.Commit); err != nil {
			return fmt.Errorf("make the branch %s: %w", branch, err)
		}
	}
	return w.Checkout().Attach(ctx, worktree.AttachRequest{Branch: branch, At: head})
}

func (w Workspace) moveBranch(ctx context.Context, from, to worktree.CommitID) error {
	if err := w.repo.MoveBranch(ctx, w.worktree().Branch, from, to); err != nil {
		return err
	}
	return w.Update(func(t *state.Task) error {
		t.Worktree.BranchTip = to
		return nil
	})
}

// OwnsBranch reports whether all that the task's branch holds, at tip in the user's repository, is the task's.
func (w Workspace) OwnsBranch(ctx context.Context, tip worktree.CommitID) (bool, error) {
	wt := w.worktree()
	if wt.BranchTip != "" || tip == "" {
		return tip == wt.BranchTip, nil
	}
	return w.repo.Contains(ctx, wt.Work.Commit, tip) // in the first release the agent moved it
}

// updateBranch gives the agent's commits to the task's branch in the user's repository. It only warns if it fails,
// since they are safe without that.
func (w Workspace) updateBranch(ctx context.Context) {
	wt := w.worktree()
	onBranch := func(l state.Landing) bool { return l.Target == wt.Branch }
	if wt.Branch == "" || slices.ContainsFunc(wt.ActiveLandings(), onBranch) {
		return // from then on, merges add to it
	}
	if err := w.copyCommitsToBranch(ctx); err != nil && w.Task().Turn().Lineage.Rewound {
		w.Warn(fmt.Sprintf("your %s is not rewound, and may still have the later commits: %v", wt.Branch, err))
	} else if err != nil {
		w.Warn(fmt.Sprintf("your %s does not have the agent's latest commits: %v", wt.Branch, err))
	}
}

func (w Workspace) copyCommitsToBranch(ctx context.Context) error {
	wt := w.worktree()
	own := wt.Own.Refs["refs/heads/"+wt.Branch]
	if own == "" {
		return nil
	}
	copied, err := w.withoutCarriedWork(ctx, own)
	if err != nil || copied == "" || copied == wt.BranchTip {
		return err
	}
	users := w.repo.Shared()
	tip, err := users.Tip(ctx, wt.Branch)
	if err != nil {
		return err
	}
	owned, err := w.OwnsBranch(ctx, tip.Commit)
	if err != nil {
		return err
	}
	if !owned && tip.Commit != "" {
		return errors.New("it has moved on")
	}
	if checkout, err := users.CheckoutOf(ctx, wt.Branch); err != nil {
		return err
	} else if checkout.Root != "" {
		return errors.New("it is checked out in " + checkout.Root)
	}
	if err := w.checkPushable(ctx, copied); err != nil {
		return err
	}
	if err := w.repo.Export(ctx, copied); err != nil {
		return err
	}
	return w.moveBranch(ctx, tip.Commit, copied)
}

// withoutCarriedWork returns the agent's commits up to tip as they would be on the user's commit, and without
// the files that came and went, which nobody reviews.
func (w Workspace) withoutCarriedWork(ctx context.Context, tip worktree.CommitID) (worktree.CommitID, error) {
	wt := w.worktree()
	work, asItIs, err := w.treeForBranch(ctx, tip)
	if err != nil || asItIs {
		return tip, err
	}
	paths, err := w.repo.ChangedPaths(ctx, wt.Upstream().Tree, work)
	if err != nil {
		return "", err
	}
	req := ReplayRequest{
		Head: tip, Since: cmp.Or(wt.Synced.Base, wt.FirstHead().Commit), Onto: wt.Upstream(), Upstream: wt.Upstream().Commit,
		Paths: paths, Author: w.repo.Copier(),
	}
	if len(wt.BaseMoves.Foreign()) > 0 {
		own, err := w.OwnCommits(ctx, req.Head, req.Since, req.Upstream)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(own, func(c worktree.Commit) bool { return len(c.Parents) > 1 }) {
			req.KeepMerges, req.Onto = true, w.givenUpstream()
		}
	}
	replayed, err := w.Replay(ctx, req)
	if len(replayed.Skipped) > 0 {
		w.Warn("the agent's last commits do not apply without your uncommitted work, so your " + wt.Branch + " lacks them")
	}
	return replayed.Tip.Commit, err
}

// treeForBranch returns the tree whose changed files may go on the task's branch, and whether the commits up to tip
// have no others.
func (w Workspace) treeForBranch(ctx context.Context, tip worktree.CommitID) (_ worktree.TreeID, asItIs bool, err error) {
	wt := w.worktree()
	if wt.Base != wt.Origin || wt.Synced.Ever || len(wt.Included) > 0 {
		work, err := w.workOnUpstream(ctx)
		return work, false, err
	}
	written, err := w.repo.WrittenOffBranches(ctx, tip, wt.Upstream().Commit)
	if err != nil || len(written) == 0 {
		return "", true, err
	}
	last, err := w.repo.PointAt(ctx, tip)
	if err != nil {
		return "", false, err
	}
	gone, err := w.TakenBack(ctx, wt.Upstream().Tree, last.Tree, written)
	return last.Tree, len(gone) == 0, err
}

// givenUpstream returns the last commit of the user's that the task was given, and did not take in by itself.
func (w Workspace) givenUpstream() worktree.Point {
	wt := w.worktree()
	for _, point := range []worktree.Point{wt.Upstream(), wt.BaseMoves.From.Tip} {
		if point.Commit != "" && !slices.Contains(wt.BaseMoves.Foreign(), point.Commit) {
			return point
		}
	}
	return wt.Origin
}

// DetachFrom takes the worktree off its copy of a branch that is about to be moved, if it is on that.
func (w Workspace) DetachFrom(ctx context.Context, branch string) error {
	if w.worktree() == nil || w.worktree().Own.OnBranch != branch {
		return nil
	}
	if w.Present() {
		if err := w.Checkout().Detach(ctx, "HEAD"); err != nil {
			return err
		}
	}
	return w.Update(func(t *state.Task) error {
		t.Worktree.Own.OnBranch = ""
		return nil
	})
}
