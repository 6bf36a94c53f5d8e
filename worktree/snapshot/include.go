package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// A CopyRequest picks ignored files to copy from one checkout to another.
type CopyRequest struct {
	From, To worktree.Repo
	// Patterns is in gitignore syntax.
	Patterns []byte
}

// CopyIgnored copies the files that From ignores and that the patterns match. It overwrites nothing. It returns
// the ignored files and folders that it copied from.
func CopyIgnored(ctx context.Context, req CopyRequest) (sources []string, err error) {
	r := req.From
	dir, err := disk.Scratch(r.StateDir)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "patterns")
	if err := os.WriteFile(file, req.Patterns, 0o600); err != nil {
		return nil, err
	}
	matched, err := r.Git().Fields(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+file)
	if err != nil || len(matched) == 0 {
		return nil, err
	}
	found, err := scan(ctx, r.Git(), "all")
	if err != nil {
		return nil, err
	}
	ignored := pathset.New(found.ignored)
	for _, path := range matched {
		source, isIgnored := ignored.Covering(path)
		if !isIgnored {
			continue
		}
		if err := copyPath(ctx, req, strings.TrimSuffix(path, "/")); err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return pathset.Union(sources), nil
}

func copyPath(ctx context.Context, req CopyRequest, path string) error {
	r, to := req.From, req.To
	for parent := range pathset.Ancestors(path) {
		// A link among the parent folders could lead the copy out of the worktree.
		if info, err := os.Lstat(to.Abs(parent)); err == nil && !info.IsDir() {
			return nil
		} else if err != nil {
			if err := disk.CopyEntry(r.Abs(parent), to.Abs(parent)); err != nil {
				return err
			}
		}
	}
	if disk.Exists(to.Abs(path)) {
		return nil
	}
	// git lists a nested repository as one folder.
	return filepath.WalkDir(r.Abs(path), func(source string, _ fs.DirEntry, err error) error {
		if err != nil {
			return unlessGone(err)
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		return unlessGone(disk.CopyEntry(source, filepath.Join(to.Root, source[len(r.Root):])))
	})
}

// unlessGone drops the error for a file that was deleted meanwhile, as happens in caches.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
