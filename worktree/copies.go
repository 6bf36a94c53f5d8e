package worktree

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"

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

// IgnoredIn returns those of paths that the ignore rules of a tree hide.
func (r Repo) IgnoredIn(ctx context.Context, tree TreeID, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	rules, err := r.List(ctx, tree)
	if err != nil {
		return nil, err
	}
	rules = slices.DeleteFunc(rules, func(file string) bool { return path.Base(file) != ".gitignore" })
	scratch, err := disk.Scratch(r.StateDir)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	view := filepath.Join(scratch, "view")
	if err := os.Mkdir(view, 0o700); err != nil {
		return nil, err
	}
	g := r.Git().WithIndex(filepath.Join(scratch, "index"))
	if err := g.Export(ctx, string(tree), rules, view); err != nil {
		return nil, err
	}
	return checkIgnore(ctx, g.Env("GIT_WORK_TREE="+view), paths, "--no-index")
}
