package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Verify runs a check in the task's own folder.
func (w Workspace) Verify(ctx context.Context, command string) (*task.Verify, error) {
	return w.shell(ctx, "Verify", command, w.Checkout(), w.record.WorkDir(), w.record.Turn().Writable)
}

// A Bench is a scratch worktree of a merged tree, furnished like the task's own,
// so that hooks and checks run away from the user's files. It must be closed.
type Bench struct {
	Checkout worktree.Repo
	Head     worktree.Point
	w        Workspace
}

// bench has one path and one mark for each task. Only the holder of the task's
// lock uses them, so whatever it finds there was left by a merge that was killed.
func (w Workspace) bench() *Bench {
	w.Mark = "bench-" + w.record.Turns[0].Family.Mark
	b := &Bench{w: w, Checkout: w.repo.Linked(w.record.Worktree.Path + "-check")}
	b.Checkout.Env = []string{proc.MarkVariable + "=" + w.Mark}
	return b
}

// ClearBench removes what a killed merge left of a Bench.
func (w Workspace) ClearBench(ctx context.Context) error {
	if b := w.bench(); exists(b.Checkout.Root) || exists(b.Checkout.GitDir) {
		return b.Close(ctx)
	}
	return nil
}

// OpenBench checks tree out as a commit on top of parent.
func (w Workspace) OpenBench(ctx context.Context, tree worktree.TreeID, parent worktree.CommitID) (_ *Bench, err error) {
	b := w.bench()
	if err := w.ClearBench(ctx); err != nil {
		return nil, err
	}
	if b.Head, err = w.repo.InternalCommit(ctx, tree, w.record.ID+": merged, to be checked", parent); err != nil {
		return nil, err
	}
	pool := w.pool()
	pool.Repo.Env = b.Checkout.Env
	_, bare, err := pool.Add(ctx, b.Checkout.Root, b.Head)
	if err != nil {
		return nil, fmt.Errorf("make a worktree for the check: %w", err)
	}
	files, _, err := b.w.furnish(ctx, b.Checkout, bare)
	if err != nil {
		return nil, errors.Join(err, b.Close(ctx))
	}
	files.Close()
	return b, nil
}

// Verify runs a check in a folder of the bench, confined if the task was.
func (b *Bench) Verify(ctx context.Context, command, subdir string) (*task.Verify, error) {
	dir := filepath.Join(b.Checkout.Root, filepath.FromSlash(subdir))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	return b.w.shell(ctx, "Verify", command, b.Checkout, dir, b.w.record.WorkWritable())
}

// Close ends what still runs on the bench, and removes it.
func (b *Bench) Close(ctx context.Context) error {
	return errors.Join(proc.Family{Mark: b.w.Mark}.End(), b.w.dispose(context.WithoutCancel(ctx), b.Checkout, nil))
}
