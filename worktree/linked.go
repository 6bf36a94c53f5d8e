package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// add is Pool.Add without a spare. If it fails, nothing is left behind.
func (r Repo) add(ctx context.Context, path, commit string) (Repo, error) {
	added, err := r.register(ctx, path, commit)
	if err != nil {
		return Repo{}, err
	}
	// The slow part runs outside the lock.
	if err := added.checkOutHead(ctx); err != nil {
		return Repo{}, errors.Join(err, added.abandon(ctx))
	}
	return added, nil
}

func (r Repo) checkOutHead(ctx context.Context) error {
	return r.git().Config("core.splitIndex=false", "checkout.workers=0").Run(ctx, "reset", "--quiet", "--hard")
}

func (r Repo) register(ctx context.Context, path, commit string) (Repo, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return Repo{}, err
	}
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

// Linked returns the worktree that Pool.Add made, or would make, at path. git names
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

// Attach puts a worktree whose HEAD is at commit on a branch, which it first makes
// if create is set. Making one fails if the name is taken.
func (r Repo) Attach(ctx context.Context, branch, commit string, create bool) error {
	if create {
		if err := r.updateRefs(ctx, fmt.Sprintf("create refs/heads/%s %s\n", branch, commit)); err != nil {
			return fmt.Errorf("make the branch %s: %w", branch, err)
		}
	}
	return r.patient().Run(ctx, "symbolic-ref", "HEAD", "refs/heads/"+branch)
}

// CommitPlaces returns what must be writable to edit and commit in a worktree
// with a detached HEAD. Hooks, config and shared refs are not among them.
func (r Repo) CommitPlaces() []string {
	return []string{r.Root, r.GitDir, filepath.Join(r.CommonDir, "objects"), filepath.Join(r.CommonDir, "lfs")}
}

// Detach points HEAD at commit, off any branch, and changes nothing else.
func (r Repo) Detach(ctx context.Context, commit string) error {
	return r.patient().Run(ctx, "update-ref", "--no-deref", "HEAD", commit)
}
