package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/mkdir"
	"github.com/coppice/coppice/worktree/pool"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A CheckWorktree is a scratch worktree of a merged tree, prepared like the task's own, so that hooks
// and checks run away from the user's files.
type CheckWorktree struct {
	Checkout worktree.Repo
	Head     worktree.Point
	// SetupChanged lists the tracked files that setup changed. They have been put back.
	SetupChanged []string

	space Workspace
	// files is the last snapshot, and start the tree that each hook and check finds: Head's, with the untracked
	// files that setup made.
	files *snapshot.Files
	start worktree.TreeID
}

// checkWorktree has one path and one process mark for each task. Only the holder of the task's lock
// uses them, so whatever it finds there was left by a merge that was killed.
func (w Workspace) checkWorktree() *CheckWorktree {
	w.Warn = func(...string) {} // the task's own folder has had the same warnings
	w.mark = "bench-" + w.Task().Turns[0].Family.Mark
	c := &CheckWorktree{space: w, Checkout: w.repo.Linked(w.worktree().Path + "-check")}
	c.Checkout.Env = []string{proc.MarkVariable + "=" + w.mark}
	return c
}

// OpenCheckWorktree checks tree out as a commit on top of parent. Close must follow.
func (w Workspace) OpenCheckWorktree(
	ctx context.Context, tree worktree.TreeID, parent worktree.CommitID,
) (_ *CheckWorktree, err error) {
	c := w.checkWorktree()
	if c.Head, err = w.repo.InternalCommit(ctx, tree, w.Task().ID+": merged, to be checked", parent); err != nil {
		return nil, err
	}
	if c.Head.Commit, err = w.export(ctx, c.Head.Commit); err != nil {
		return nil, err
	}
	spares := w.pool()
	spares.Repo.Env = c.Checkout.Env
	if _, c.files, err = spares.Add(ctx, c.Checkout.Root, c.Head); err != nil {
		return nil, fmt.Errorf("make a worktree for the check: %w", err)
	}
	if err := c.prepare(ctx); err != nil {
		return nil, errors.Join(err, c.Close(ctx))
	}
	return c, nil
}

// Close removes the worktree.
func (c *CheckWorktree) Close(ctx context.Context) error {
	c.closeFiles()
	return c.space.RemoveCheckWorktree(ctx)
}

func (c *CheckWorktree) closeFiles() {
	if c.files != nil {
		c.files.Close()
	}
}

func (c *CheckWorktree) hasConfinedWork() bool {
	return c.space.Task().WasConfined() || c.space.others.wasConfined
}

// guarded is Checkout for Coppice's own git commands, which must not run a filter that a confined check has set.
func (c *CheckWorktree) guarded() worktree.Repo {
	if c.hasConfinedWork() {
		return c.Checkout.IgnoringOwnConfig()
	}
	return c.Checkout
}

func (c *CheckWorktree) prepare(ctx context.Context) (err error) {
	if c.hasConfinedWork() {
		c.closeFiles()
		if c.files, err = snapshot.ReadFiles(ctx, c.guarded()); err != nil {
			return err
		}
	}
	c.start = c.files.Tree
	private, wrote, err := c.space.prepare(ctx, c.Checkout)
	if err != nil {
		return err
	}
	if wrote {
		if err := c.takeBackSetup(ctx, private); err != nil {
			return err
		}
	}
	// Commit hooks run the project's code too.
	own, err := c.space.environment(c.Checkout, c.Checkout.Root)
	c.Checkout.Env = append(c.Checkout.Env, own.Variables...)
	return err
}

// takeBackSetup undoes what setup changed in tracked files, since that will not land. Links stay as they are, since
// they have been led to this worktree.
func (c *CheckWorktree) takeBackSetup(ctx context.Context, private []string) error {
	if err := c.files.Refresh(ctx, private...); err != nil {
		return err
	}
	reverse, err := c.space.repo.Changes(ctx, c.files.Tree, c.start)
	if err != nil {
		return err
	}
	const linkMode = "120000"
	reverse = slices.DeleteFunc(reverse, func(back worktree.Change) bool {
		return back.Status == 'D' || back.Submodule() || back.OldMode == linkMode && back.NewMode == linkMode
	})
	c.SetupChanged = worktree.PathsOf(reverse)
	if c.start, err = c.space.repo.EditTree(ctx, c.files.Tree, reverse); err != nil {
		return err
	}
	return c.Reset(ctx)
}

// changes takes a snapshot, and returns how that differs from start.
func (c *CheckWorktree) changes(ctx context.Context) ([]worktree.Change, error) {
	if err := c.files.Refresh(ctx, c.files.Private...); err != nil {
		return nil, err
	}
	return c.space.repo.Changes(ctx, c.start, c.files.Tree)
}

// Reset takes back what the last snapshot found, so that the next check does not see it. Ignored files stay.
func (c *CheckWorktree) Reset(ctx context.Context) error {
	if c.files.Tree == c.start && c.files.Head == c.Head.Commit {
		return nil
	}
	if err := c.files.Overwrite(ctx, c.start); err != nil {
		return err
	}
	return c.resetHead(ctx)
}

func (c *CheckWorktree) resetHead(ctx context.Context) error {
	if err := c.guarded().Detach(ctx, c.Head.Commit); err != nil {
		return err
	}
	return c.guarded().SetHead(ctx, c.Head.Commit)
}

// Verify runs a check, confined if the task was.
func (c *CheckWorktree) Verify(ctx context.Context, check Check) (*task.Verify, error) {
	dir := c.Checkout.Abs(check.Dir)
	if err := mkdir.All(dir, 0o777); err != nil {
		return nil, err
	}
	return c.space.shell(ctx, shellStep{checkLabel, check.Command, c.Checkout, dir, c.space.writable(c.Checkout)})
}

// Rewritten takes a snapshot, and returns the files that the last check changed or deleted.
func (c *CheckWorktree) Rewritten(ctx context.Context) ([]string, error) {
	changes, err := c.changes(ctx)
	return worktree.PathsOf(slices.DeleteFunc(changes, func(change worktree.Change) bool { return change.Status == 'A' })), err
}

// HookEdits returns what commit hooks have changed in Head's files, given the tree that they left staged, and takes
// all that they wrote back. What setup or an include gave the worktree is no edit, even if a hook staged it.
func (c *CheckWorktree) HookEdits(
	ctx context.Context, index worktree.TreeID,
) (staged, unstaged []worktree.Change, err error) {
	repo := c.space.repo
	if unstaged, err = c.changes(ctx); err != nil || len(unstaged) == 0 && index == c.Head.Tree {
		return nil, nil, err
	}
	if staged, err = repo.Changes(ctx, c.Head.Tree, index); err != nil {
		return nil, nil, err
	}
	given, err := repo.ChangedPaths(ctx, c.Head.Tree, c.start)
	if err != nil {
		return nil, nil, err
	}
	private := worktree.Overlap(c.files.Private, worktree.PathsOf(staged))
	staged = slices.DeleteFunc(staged, func(change worktree.Change) bool {
		return change.Submodule() || change.WasSubmodule() || worktree.Among(given, change.Path) ||
			change.Status == 'A' && worktree.Among(private, change.Path)
	})
	stagedPaths := sortedUnion(worktree.PathsOf(staged))
	unstaged = slices.DeleteFunc(unstaged, func(change worktree.Change) bool {
		return change.Submodule() || change.WasSubmodule() || worktree.Among(given, change.Path) ||
			change.Status == 'A' && !worktree.Among(stagedPaths, change.Path)
	})
	// An ignored file that a hook staged is in no snapshot, so the reset would leave it.
	if err := c.files.Include(ctx, stagedPaths); err != nil {
		return nil, nil, err
	}
	if err := c.files.Overwrite(ctx, c.start); err != nil {
		return nil, nil, err
	}
	return staged, unstaged, c.resetHead(ctx)
}

// RemoveCheckWorktree ends what still runs in the task's check worktree and removes it, if there is one.
func (w Workspace) RemoveCheckWorktree(ctx context.Context) error {
	c := w.checkWorktree()
	if !exists(c.Checkout.Root) && !exists(c.Checkout.GitDir) {
		return nil
	}
	return errors.Join(
		proc.Family{Mark: c.space.mark}.End(), w.dispose(context.WithoutCancel(ctx), pool.Removal{Worktree: c.Checkout}))
}
