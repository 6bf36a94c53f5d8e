package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/worktree/internal/disk"
)

// Register makes an empty worktree at path, where nothing may be, with a detached HEAD at commit.
func (r Repo) Register(ctx context.Context, path string, commit CommitID) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	unlock, err := r.LockEntries(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.RemoveAll(r.Linked(path).GitDir); err != nil {
		return err
	}
	return r.waitingForRefs().Run(context.WithoutCancel(ctx),
		"worktree", "add", "--quiet", "--no-checkout", "--detach", "--", path, string(commit))
}

// Linked returns the worktree that is, or would be, at path. git names a worktree's entry after its folder, so the
// folder's name must be unique.
func (r Repo) Linked(path string) Repo {
	r.Root, r.GitDir = path, filepath.Join(r.CommonDir, "worktrees", filepath.Base(path))
	return r
}

// Relink restores a worktree's .git file, which an agent may have deleted. If the repository's entry for the
// worktree has gone too, Relink makes a new one with a detached HEAD at head.
func (r Repo) Relink(ctx context.Context, head CommitID) error {
	if r.Exists() || !disk.Exists(r.Root) {
		return nil
	}
	link := filepath.Join(r.Root, ".git")
	if info, err := os.Lstat(link); err == nil && info.IsDir() {
		return nil
	}
	if !disk.Exists(r.GitDir) {
		dir, err := disk.Scratch(r.StateDir)
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if err := r.Register(ctx, filepath.Join(dir, filepath.Base(r.Root)), head); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(r.GitDir, "gitdir"), []byte(link+"\n"), 0o600); err != nil {
			return err
		}
		if err := r.Git().Run(ctx, "read-tree", string(head)); err != nil {
			return err
		}
	}
	return os.WriteFile(link, []byte("gitdir: "+r.GitDir+"\n"), 0o600)
}

// SetHead moves a worktree's HEAD and index to commit and leaves its files alone.
func (r Repo) SetHead(ctx context.Context, commit CommitID) error {
	return r.waitingForRefs().Run(ctx, "reset", "--quiet", "--mixed", string(commit), "--")
}

// Unregister forgets this worktree alone: git worktree prune would also drop the
// user's worktrees on disks that are not mounted.
func (r Repo) Unregister(ctx context.Context) error {
	unlock, err := r.LockEntries(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return os.RemoveAll(r.Linked(r.Root).GitDir)
}

// An AttachRequest names the branch to put a worktree on.
type AttachRequest struct {
	Branch string
	// CreateAt, if set, is where to make the branch first. That fails if the name is taken.
	CreateAt CommitID
}

// Attach points HEAD at a branch, and leaves the index and the files alone.
func (r Repo) Attach(ctx context.Context, req AttachRequest) error {
	if req.CreateAt != "" {
		if err := r.updateRefs(ctx, fmt.Sprintf("create refs/heads/%s %s\n", req.Branch, req.CreateAt)); err != nil {
			return fmt.Errorf("make the branch %s: %w", req.Branch, err)
		}
	}
	return r.waitingForRefs().Run(ctx, "symbolic-ref", "HEAD", "refs/heads/"+req.Branch)
}

// WritablePaths returns what must be writable to edit and commit in a worktree
// with a detached HEAD. Hooks, config and shared refs are not among them.
func (r Repo) WritablePaths() []string {
	return []string{r.Root, r.GitDir, filepath.Join(r.CommonDir, "objects"), filepath.Join(r.CommonDir, "lfs")}
}

// Detach points HEAD at commit, off any branch, and changes nothing else.
func (r Repo) Detach(ctx context.Context, commit CommitID) error {
	return r.waitingForRefs().Run(ctx, "update-ref", "--no-deref", "HEAD", string(commit))
}
