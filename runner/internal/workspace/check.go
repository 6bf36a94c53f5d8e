package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
)

// Verify runs a check in the task's own folder.
func (w Workspace) Verify(ctx context.Context, command string) (*task.Verify, error) {
	t := w.Task()
	return w.shell(ctx, shellStep{"Verify", command, w.Checkout(), t.WorkDir(), t.Turn().Writable})
}

// A CheckWorktree is a scratch worktree of a merged tree, prepared like the task's own, so that hooks
// and checks run away from the user's files.
type CheckWorktree struct {
	Checkout worktree.Repo
	Head     worktree.Point
	space    Workspace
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

// OpenCheckWorktree checks tree out as a commit on top of parent. RemoveCheckWorktree must follow.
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
	_, bare, err := spares.Add(ctx, c.Checkout.Root, c.Head)
	if err != nil {
		return nil, fmt.Errorf("make a worktree for the check: %w", err)
	}
	if bare != nil {
		bare.Close()
	}
	if _, _, err := c.space.prepare(ctx, c.Checkout); err != nil {
		return nil, errors.Join(err, w.RemoveCheckWorktree(ctx))
	}
	// Commit hooks run the project's code too.
	own, err := c.space.environment(c.Checkout, c.Checkout.Root)
	if err != nil {
		return nil, errors.Join(err, w.RemoveCheckWorktree(ctx))
	}
	c.Checkout.Env = append(c.Checkout.Env, own.Variables...)
	return c, nil
}

// Verify runs a check in a folder of the worktree, confined if the task was.
func (c *CheckWorktree) Verify(ctx context.Context, command, subdir string) (*task.Verify, error) {
	dir := c.Checkout.Abs(subdir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	return c.space.shell(ctx, shellStep{"Verify", command, c.Checkout, dir, c.space.Task().Rules().Writable})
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
