package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Add checks commit out in a new worktree at path, on a detached HEAD. If it
// fails, nothing is left behind. It is safe to call from several processes.
func (r Repo) Add(ctx context.Context, path, commit string) (Repo, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return Repo{}, err
	}
	added, err := r.register(ctx, path, commit)
	if err != nil {
		return Repo{}, err
	}
	// The slow part runs outside the lock.
	if err := added.git().Config("core.splitIndex=false").Run(ctx, "reset", "--quiet", "--hard"); err != nil {
		return Repo{}, errors.Join(err, added.Remove(context.WithoutCancel(ctx), nil, ""))
	}
	return added, nil
}

func (r Repo) register(ctx context.Context, path, commit string) (Repo, error) {
	unlock, err := r.lockEntries(ctx)
	if err != nil {
		return Repo{}, err
	}
	defer unlock()
	ctx = context.WithoutCancel(ctx)
	if exists(path) {
		return Repo{}, fmt.Errorf("%s is already there", path)
	}
	if err := r.dropEntry(path); err != nil {
		return Repo{}, err
	}
	if err := r.patient().Run(ctx, "worktree", "add", "--quiet", "--no-checkout", "--detach", "--", path, commit); err != nil {
		return Repo{}, err
	}
	return r.Linked(path), nil
}

// Linked returns the worktree that Add made, or would make, at path. git names
// a worktree's entry after its folder, so the folder's name must be unique.
func (r Repo) Linked(path string) Repo {
	r.Root, r.GitDir = path, filepath.Join(r.CommonDir, "worktrees", filepath.Base(path))
	return r
}

// Relink restores a worktree's link to its repository, which an agent may have
// deleted. Where the entry has gone too, the new one is detached at head.
func (r Repo) Relink(ctx context.Context, head string) error {
	if r.Exists() || !exists(r.Root) {
		return nil
	}
	link := filepath.Join(r.Root, ".git")
	if info, err := os.Lstat(link); err == nil && info.IsDir() {
		return nil
	}
	if !exists(r.GitDir) {
		dir, err := r.scratch()
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if _, err := r.register(ctx, filepath.Join(dir, filepath.Base(r.Root)), head); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(r.GitDir, "gitdir"), []byte(link+"\n"), 0o600); err != nil {
			return err
		}
		if err := r.git().Run(ctx, "read-tree", head); err != nil {
			return err
		}
	}
	return os.WriteFile(link, []byte("gitdir: "+r.GitDir+"\n"), 0o600)
}

// SetHead moves a worktree's HEAD and index to commit and leaves its files alone.
func (r Repo) SetHead(ctx context.Context, commit string) error {
	return r.patient().Run(ctx, "reset", "--quiet", "--mixed", commit, "--")
}

// dropEntry forgets this worktree alone: git worktree prune would also drop the
// user's worktrees on disks that are not mounted.
func (r Repo) dropEntry(path string) error {
	return os.RemoveAll(r.Linked(path).GitDir)
}
