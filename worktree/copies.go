package worktree

import (
	"context"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/worktree/internal/disk"
)

// SaveCopies writes files of a tree into a new folder in the git folder, which is the user's to delete.
func (r Repo) SaveCopies(ctx context.Context, tree TreeID, paths []string) (folder string, err error) {
	scratch, err := disk.Scratch(r.StateDir)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	folder = filepath.Join(r.CommonDir, "coppice-saved-"+string(tree[:12]))
	return folder, r.Git().WithIndex(filepath.Join(scratch, "index")).Export(ctx, string(tree), paths, folder)
}
