package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/mkdir"
)

// Register makes an empty worktree at path, where nothing may be, with a private git folder and a detached HEAD at
// a commit that has been exported.
func (r Repo) Register(ctx context.Context, path string, commit CommitID) error {
	if err := r.addEntry(ctx, path, commit); err != nil {
		return err
	}
	if err := RemoveAll(r.Linked(path).privateRoot()); err != nil {
		return err
	}
	return r.Linked(path).Follow(ctx, FollowRequest{From: r})
}

func (r Repo) addEntry(ctx context.Context, path string, commit CommitID) error {
	if linked := r.Linked(path); filepath.Base(linked.GitDir) != filepath.Base(path) {
		return linked.addOwnEntry(ctx, commit)
	}
	if r.Isolated() {
		r = r.Shared()
	}
	if err := mkdir.All(filepath.Dir(path), 0o700); err != nil {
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
	// With these, git copies more into the entry, or writes it otherwise.
	unusual := r.hasSetting(ctx, "extensions.worktreeconfig", "core.sparsecheckout", "core.sharedrepository")
	if !unusual && r.refFiles().isPlain() {
		return r.Linked(path).writeEntry(commit)
	}
	return r.waitingForRefs().Run(context.WithoutCancel(ctx),
		"worktree", "add", "--quiet", "--no-checkout", "--detach", "--", path, string(commit))
}

// writeEntry does what git worktree add --no-checkout --detach does. The entry gets its place when it is whole.
func (r Repo) writeEntry(commit CommitID) error {
	draft := filepath.Join(r.CommonDir, "coppice", "new-"+filepath.Base(r.GitDir))
	logs := filepath.Join(draft, "logs")
	if err := errors.Join(RemoveAll(draft), mkdir.All(logs, 0o777), mkdir.All(filepath.Dir(r.GitDir), 0o777)); err != nil {
		return err
	}
	if err := os.Mkdir(r.Root, 0o777); err != nil {
		return err
	}
	link := filepath.Join(r.Root, ".git")
	for file, line := range map[string]string{
		link: "gitdir: " + r.GitDir, filepath.Join(draft, "gitdir"): link,
		filepath.Join(draft, "commondir"): "../..", filepath.Join(draft, "HEAD"): string(commit),
		filepath.Join(logs, "HEAD"): strings.Repeat("0", len(commit)) + " " + string(commit) + " " + ownSignature(),
	} {
		if err := os.WriteFile(file, []byte(line+"\n"), 0o666); err != nil {
			return err
		}
	}
	return os.Rename(draft, r.GitDir)
}

// Linked returns the worktree that is, or would be, at path. git names a worktree's entry after its folder, so the
// folder's name must be unique.
func (r Repo) Linked(path string) Repo {
	r.Root = path
	r.GitDir = r.entry()
	return r
}

// HasEntry reports whether the repository still lists the worktree. A fresh clone in its place does not.
func (r Repo) HasEntry() bool { return disk.Exists(filepath.Join(r.GitDir, "HEAD")) }

// RestoreEntry lists a worktree in the repository again, with a detached HEAD at a commit that has been exported.
func (r Repo) RestoreEntry(ctx context.Context, head CommitID) error {
	dir, err := disk.Scratch(r.StateDir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := r.Shared().addEntry(ctx, filepath.Join(dir, filepath.Base(r.GitDir)), head); err != nil {
		return err
	}
	return r.Direct().Run(ctx, "read-tree", string(head))
}

// Relink mends the files that join a worktree to its entry and its private git folder. An agent may have deleted
// one, or the state folder may have moved.
func (r Repo) Relink() error {
	link := filepath.Join(r.Root, ".git")
	if info, err := os.Lstat(link); err != nil || !info.IsDir() { // a folder is a repository that the agent made
		if err := writeLink(link, "gitdir: "+r.GitDir); err != nil {
			return err
		}
	}
	if err := writeLink(filepath.Join(r.GitDir, "gitdir"), link); err != nil {
		return err
	}
	if !r.HasPrivateDir() {
		return nil
	}
	return writeLink(filepath.Join(r.GitDir, "commondir"), r.privateLink())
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
	linked := r.Linked(r.Root)
	if err := RemoveAll(linked.GitDir); err != nil {
		return err
	}
	return RemoveAll(linked.privateRoot())
}

// An AttachRequest names the branch to put a worktree on.
type AttachRequest struct {
	Branch string
	// At, if set, is where to put the worktree's own copy of the branch first.
	At CommitID
}

// Attach points HEAD at a branch, and leaves the index and the files alone.
func (r Repo) Attach(ctx context.Context, req AttachRequest) error {
	if req.At != "" {
		if err := r.WriteOwnRefs(ctx, OwnRefs{}.WithBranch(req.Branch, req.At)); err != nil {
			return fmt.Errorf("make the branch %s: %w", req.Branch, err)
		}
	}
	return r.waitingForRefs().Run(ctx, "symbolic-ref", "HEAD", "refs/heads/"+req.Branch)
}

// WritablePaths returns what must be writable to use git in a worktree. The user's hooks, config and refs are not
// among them.
func (r Repo) WritablePaths() []string {
	return []string{r.Root, r.GitDir, r.privateDir(), filepath.Join(r.CommonDir, "objects")}
}

// Detach points HEAD at commit, off any branch, and changes nothing else.
func (r Repo) Detach(ctx context.Context, commit CommitID) error {
	return r.waitingForRefs().Run(ctx, "update-ref", "--no-deref", "HEAD", string(commit))
}
