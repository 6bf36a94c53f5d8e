package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// CopyIgnored copies to another checkout the files that r ignores and that the
// patterns, in gitignore syntax, match. It overwrites nothing. It returns the
// ignored files and folders that it took from.
func (r Repo) CopyIgnored(ctx context.Context, patterns []byte, to Repo) (sources []string, err error) {
	dir, err := r.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "patterns")
	if err := os.WriteFile(file, patterns, 0o600); err != nil {
		return nil, err
	}
	matched, err := r.git().Fields(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+file)
	if err != nil || len(matched) == 0 {
		return nil, err
	}
	ix, err := r.copyIndex(r.indexFile())
	if err != nil {
		return nil, err
	}
	defer ix.close()
	found, err := ix.scan(ctx, "dirty")
	if err != nil {
		return nil, err
	}
	ignored := newPathSet(found.ignored)
	for _, path := range matched {
		source, isIgnored := ignored.covering(path)
		if !isIgnored {
			continue
		}
		if err := errors.Join(ctx.Err(), r.copyPath(strings.TrimSuffix(path, "/"), to)); err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sortedUnion(sources), nil
}

func (r Repo) copyPath(path string, to Repo) error {
	for parent := range ancestors(path) {
		// A link in the way could lead the copy out of the worktree.
		if info, err := os.Lstat(to.abs(parent)); err == nil && !info.IsDir() {
			return nil
		} else if err != nil {
			if err := copyEntry(r.abs(parent), to.abs(parent)); err != nil {
				return err
			}
		}
	}
	if exists(to.abs(path)) {
		return nil
	}
	// git lists a nested repository as one folder.
	return filepath.WalkDir(r.abs(path), func(source string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = copyEntry(source, filepath.Join(to.Root, source[len(r.Root):]))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // caches change while they are copied
		}
		return err
	})
}

// copyEntry copies a file or a link, or makes a folder like the source.
func copyEntry(source, target string) error {
	info, err := os.Lstat(source)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return os.Mkdir(target, info.Mode().Perm()|0o700)
	case info.Mode()&fs.ModeSymlink != 0:
		link, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return os.Symlink(link, target)
	case info.Mode().IsRegular() && !cloneFile(source, target):
		return copyFile(source, target)
	}
	return nil
}
