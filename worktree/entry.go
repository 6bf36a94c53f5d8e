package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/mkdir"
)

// entry returns the folder in which the repository lists this worktree. It is named after the worktree's folder.
// But a copy of the state folder has worktrees of the same names, and must not share the original's HEAD and index.
func (r Repo) entry() string {
	usual := filepath.Join(r.CommonDir, "worktrees", filepath.Base(r.Root))
	if !r.IsTaskFolder() {
		return usual
	}
	own := usual + "-" + disk.Digest(r.Root)[:8]
	if listed := listedRoot(usual); disk.Exists(own) || r.isElsewhereAt(listed) && isAnotherFolder(listed, r.Root) {
		return own
	}
	return usual
}

// FormerRoot returns where a task's worktree was before the state folder was moved or copied, until Relink has
// been called. Otherwise it returns "".
func (r Repo) FormerRoot() string {
	listed := listedRoot(r.GitDir)
	if listed == "" {
		listed = listedRoot(filepath.Join(r.CommonDir, "worktrees", filepath.Base(r.Root)))
	}
	if !r.isElsewhereAt(listed) {
		return ""
	}
	return listed
}

// listedRoot returns the folder that an entry is for, or "".
func listedRoot(entry string) string {
	link, err := os.ReadFile(filepath.Join(entry, "gitdir"))
	if err != nil {
		return ""
	}
	return filepath.Dir(strings.TrimSuffix(string(link), "\n"))
}

// isElsewhereAt reports whether root is this worktree's place in another state folder.
func (r Repo) isElsewhereAt(root string) bool {
	return root != r.Root && filepath.IsAbs(root) && strings.HasSuffix(root, strings.TrimPrefix(r.Root, r.StateDir))
}

// isAnotherFolder reports whether path exists, and is not own under another name.
func isAnotherFolder(path, own string) bool {
	theirs, err := os.Stat(path)
	if err != nil {
		return false
	}
	ours, err := os.Stat(own)
	return err != nil || !os.SameFile(theirs, ours)
}

// addOwnEntry is addEntry for a worktree whose entry is not named after its folder.
func (r Repo) addOwnEntry(ctx context.Context, commit CommitID) error {
	if err := mkdir.All(filepath.Dir(r.Root), 0o700); err != nil {
		return err
	}
	if err := mkdir.All(r.Root, 0o777); err != nil {
		return err
	}
	if err := r.RestoreEntry(ctx, commit); err != nil {
		return err
	}
	return r.Relink()
}
