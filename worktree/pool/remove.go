package pool

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// abandon takes away a worktree that was never handed out.
func abandon(ctx context.Context, r worktree.Repo) error {
	return remove(context.WithoutCancel(ctx), r, nil, "", func(files string) { trash(r.StateDir, files) })
}

// remove is Pool.Remove, with dispose taking the files that are not kept.
func remove(ctx context.Context, r worktree.Repo, keep []string, keepDir string, dispose func(files string)) (err error) {
	if len(keep) == 0 {
		if keepDir, err = disk.Scratch(r.StateDir); err != nil {
			return err
		}
		defer trash(r.StateDir, keepDir)
	}
	// Renaming the whole first means that a crash leaves no half-emptied worktree,
	// whose missing files would read as the task's deletions.
	leaving := filepath.Join(keepDir, "leaving")
	if err := disk.Move(r.Root, leaving); err != nil {
		return err
	}
	if err := disk.Move(filepath.Join(r.GitDir, "modules"), filepath.Join(keepDir, "modules")); err != nil {
		return err
	}
	for _, path := range pathset.Outermost(keep) {
		if _, err := (worktree.Repo{Root: leaving}).Lstat(path); err != nil {
			continue // a link in the way must not lead the move elsewhere
		}
		if err := disk.Move(filepath.Join(leaving, path), filepath.Join(keepDir, "files", path)); err != nil {
			return err
		}
	}
	dispose(leaving)
	return r.Unregister(ctx)
}

// RestoreKept moves what Pool.Remove kept into a new worktree at the same path.
func RestoreKept(r worktree.Repo, kept []string, keepDir string) error {
	if err := disk.Move(filepath.Join(keepDir, "modules"), filepath.Join(r.GitDir, "modules")); err != nil {
		return err
	}
	for _, path := range pathset.Outermost(kept) {
		// A removal that was cut short left some of it with the rest.
		for _, place := range []string{"leaving", "files"} {
			if err := disk.Move(filepath.Join(keepDir, place, path), r.Abs(path)); err != nil {
				return err
			}
		}
	}
	return disk.RemoveAll(keepDir)
}

// add is Pool.Add without a spare. If it fails, nothing is left behind.
func add(ctx context.Context, r worktree.Repo, path string, commit worktree.CommitID) (worktree.Repo, error) {
	added, err := r.Register(ctx, path, commit)
	if err != nil {
		return worktree.Repo{}, err
	}
	// The slow part runs outside the lock.
	if err := checkOutHead(ctx, added); err != nil {
		return worktree.Repo{}, errors.Join(err, abandon(ctx, added))
	}
	return added, nil
}

func checkOutHead(ctx context.Context, r worktree.Repo) error {
	return r.Git().Config("core.splitIndex=false", "checkout.workers=0").Run(ctx, "reset", "--quiet", "--hard")
}
