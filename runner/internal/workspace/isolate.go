package workspace

import (
	"context"
	"maps"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// reconnect joins the task's folder to the repository and to a private git folder, whatever has become of those: the
// repository may be a fresh clone, the state folder may have moved, or the first release may have made the folder.
func (w Workspace) reconnect(ctx context.Context) error {
	w.adoptInstalled()
	checkout, own := w.Checkout(), w.worktree().Own
	if !checkout.HasEntry() {
		head, err := w.export(ctx, w.worktree().Head)
		if err != nil {
			return err
		}
		if own.OnBranch != "" {
			own = own.WithBranch(own.OnBranch, head)
		}
		if err := w.restoreEntry(ctx, head); err != nil {
			return err
		}
	}
	if err := checkout.Relink(); err != nil || checkout.HasPrivateDir() {
		return err
	}
	own, err := w.exportRefs(ctx, own)
	if err != nil {
		return err
	}
	return w.updatePrivateGit(ctx, own)
}

// restoreEntry lists the worktree again, on its branch if the private git folder still has that at head.
func (w Workspace) restoreEntry(ctx context.Context, head worktree.CommitID) error {
	checkout, branch := w.Checkout(), w.worktree().Own.OnBranch
	if err := checkout.RestoreEntry(ctx, head); err != nil || branch == "" || !checkout.HasPrivateDir() {
		return err
	}
	if err := checkout.Relink(); err != nil {
		return err
	}
	if tip, err := checkout.Resolve(ctx, "refs/heads/"+branch); err != nil || tip != head {
		return err
	}
	return checkout.Attach(ctx, worktree.AttachRequest{Branch: branch})
}

// updatePrivateGit brings the worktree's copies of the user's refs, config and hooks up to date. If its private git folder
// has to be made, that gets own too.
func (w Workspace) updatePrivateGit(ctx context.Context, own worktree.OwnRefs) error {
	credentials, err := w.carriedCredentials(ctx)
	if err != nil {
		return err
	}
	req := worktree.FollowRequest{From: w.repo, Own: own}
	for _, c := range credentials {
		req.Exclude = append(req.Exclude, c.Path)
	}
	return w.Checkout().Follow(ctx, req)
}

// giveRefs puts saved refs and stash entries in the worktree.
func (w Workspace) giveRefs(ctx context.Context, own worktree.OwnRefs) error {
	if len(own.Tips()) == 0 {
		return nil
	}
	own, err := w.exportRefs(ctx, own)
	if err != nil {
		return err
	}
	return w.Checkout().WriteOwnRefs(ctx, own)
}

func (w Workspace) exportRefs(ctx context.Context, own worktree.OwnRefs) (_ worktree.OwnRefs, err error) {
	own.Refs, own.Stash = maps.Clone(own.Refs), slices.Clone(own.Stash)
	for name, commit := range own.Refs {
		if own.Refs[name], err = w.export(ctx, commit); err != nil {
			return own, err
		}
	}
	for i, entry := range own.Stash {
		if own.Stash[i].Commit, err = w.export(ctx, entry.Commit); err != nil {
			return own, err
		}
	}
	return own, nil
}

// saveAbandonedRefs saves what was committed by hand in a folder that something else has deleted since.
func (w Workspace) saveAbandonedRefs(ctx context.Context) error {
	c := w.worktree().Capture
	if !w.worktree().Folder.Made() || !w.Checkout().HasPrivateDir() {
		return nil
	}
	head, err := w.Checkout().EntryHead(ctx)
	if err != nil {
		return err
	}
	if err := w.readOwnRefs(ctx, &c, head); err != nil {
		return err
	}
	// The folder will come back at the last snapshot, which must not move a branch back.
	c.Own.OnBranch = w.worktree().Own.OnBranch
	if tip, own := c.Own.Refs["refs/heads/"+c.Own.OnBranch]; own && tip != c.Head {
		c.Own.OnBranch = ""
	}
	err = w.pinAndUpdate(ctx, func(t *state.Task) error {
		t.Worktree.SetOwn(c.Own, c.Aside)
		return nil
	})
	if err != nil {
		return err
	}
	w.updateBranch(ctx)
	return nil
}

// readOwnRefs adds to a capture the worktree's branches, tags and stash, and which of those are in no diff. A commit
// that the agent moved off gets a branch, since the reflog that has it goes with the folder.
func (w Workspace) readOwnRefs(ctx context.Context, c *state.Capture, head worktree.CommitID) error {
	checkout := w.Checkout()
	if !checkout.HasPrivateDir() {
		return nil
	}
	found, err := checkout.ReadOwnRefs(ctx)
	if err != nil {
		return err
	}
	if len(found.Pruned) > 0 {
		w.Warn("a git gc that pruned at once in your checkout has taken the commits of the task's own " +
			text.Some(found.Pruned) + " before they could be saved, so what only those had is lost")
	}
	own, safe := found.OwnRefs, append([]worktree.CommitID{c.Head, w.worktree().Origin.Commit}, found.Remote...)
	var left []worktree.CommitID
	if head != "" && checkout.HasEntry() {
		if left, err = checkout.MovedOff(ctx); err != nil {
			return err
		}
		left = append(left, head)
	}
	if left, err = w.unshared(ctx, left, slices.Concat(safe, own.Tips(), []worktree.CommitID{c.Work.Commit})); err != nil {
		return err
	}
	orphans := worktree.OwnRefs{}
	for _, commit := range left {
		branch := "left-" + string(commit[:12])
		own, orphans = own.WithBranch(branch, commit), orphans.WithBranch(branch, commit)
	}
	if err := w.giveRefs(ctx, orphans); err != nil {
		return err
	}
	aside, err := w.unshared(ctx, own.Tips(), safe)
	if err != nil {
		return err
	}
	c.SetOwn(own, aside)
	return nil
}

// unshared returns those of commits that neither the user's refs nor others lead to.
func (w Workspace) unshared(ctx context.Context, commits, others []worktree.CommitID) ([]worktree.CommitID, error) {
	commits = slices.DeleteFunc(commits, func(c worktree.CommitID) bool { return slices.Contains(others, c) })
	if len(commits) == 0 {
		return nil, nil
	}
	unshared, err := w.repo.Unshared(ctx, commits, others...)
	return slices.DeleteFunc(commits, func(c worktree.CommitID) bool { return !slices.Contains(unshared, c) }), err
}
