package workspace

import (
	"context"
	"maps"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/worktree"
)

// mend joins the task's folder to the repository and to a private git folder, whatever has become of those: the
// repository may be a fresh clone, the state folder may have moved, or the first release may have made the folder.
func (w Workspace) mend(ctx context.Context) error {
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
		if err := checkout.RestoreEntry(ctx, head); err != nil {
			return err
		}
	}
	if err := checkout.Relink(); err != nil || checkout.HasPrivateDir() {
		return err
	}
	if err := w.follow(ctx); err != nil {
		return err
	}
	if err := w.giveRefs(ctx, own); err != nil || own.OnBranch == "" {
		return err
	}
	return checkout.Attach(ctx, worktree.AttachRequest{Branch: own.OnBranch})
}

// follow brings the worktree's copies of the user's refs, config and hooks up to date.
func (w Workspace) follow(ctx context.Context) error {
	credentials, err := w.carriedCredentials(ctx)
	if err != nil {
		return err
	}
	return w.Checkout().Follow(ctx, worktree.FollowRequest{From: w.repo, Exclude: credentials})
}

// giveRefs puts saved refs and stash entries in the worktree.
func (w Workspace) giveRefs(ctx context.Context, own worktree.OwnRefs) (err error) {
	if len(own.Tips()) == 0 {
		return nil
	}
	own.Refs, own.Stash = maps.Clone(own.Refs), slices.Clone(own.Stash)
	for name, commit := range own.Refs {
		if own.Refs[name], err = w.export(ctx, commit); err != nil {
			return err
		}
	}
	for i, entry := range own.Stash {
		if own.Stash[i].Commit, err = w.export(ctx, entry.Commit); err != nil {
			return err
		}
	}
	return w.Checkout().WriteOwnRefs(ctx, own)
}

// readOwnRefs adds to a capture the worktree's branches, tags and stash, and which of those are in no diff. A commit
// that the agent moved off gets a branch, since the reflog that has it goes with the folder.
func (w Workspace) readOwnRefs(ctx context.Context, c *state.Capture, hasHead bool) error {
	checkout := w.Checkout()
	if !checkout.HasPrivateDir() || !checkout.HasEntry() {
		return nil
	}
	own, remote, err := checkout.ReadOwnRefs(ctx)
	if err != nil {
		return err
	}
	safe := append([]worktree.CommitID{c.Head, w.worktree().Origin.Commit}, remote...)
	var left []worktree.CommitID
	if hasHead {
		if left, err = checkout.MovedOff(ctx); err != nil {
			return err
		}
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
