package worktree

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/pathset"
)

// RemoveAll is os.RemoveAll that also gets through read-only folders, which
// package caches leave behind.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(dir string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(dir, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// SizeOf adds up the files under path. It stops once they exceed limit, unless that
// is negative.
func SizeOf(path string, limit int64) (size int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		if limit >= 0 && size > limit {
			return fs.SkipAll
		}
		return nil
	})
	return size
}

// RemoveFromFolder is RemoveAll for a path whose own folder may be read-only.
func RemoveFromFolder(path string) error {
	defer Unprotect(filepath.Dir(path))()
	return RemoveAll(path)
}

// Unprotect gives a folder's owner full access to it, until protect is called. It leaves anything else as it is.
func Unprotect(dir string) (protect func()) {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || info.Mode().Perm()&0o700 == 0o700 || os.Chmod(dir, info.Mode()|0o700) != nil {
		return func() {}
	}
	return func() { _ = os.Chmod(dir, info.Mode()) }
}

// IsTaskFolder reports whether the checkout is a worktree that Coppice made, or a repository inside one.
func (r Repo) IsTaskFolder() bool {
	return r.StateDir != "" && strings.HasPrefix(r.Root, filepath.Join(r.StateDir, "worktrees")+string(filepath.Separator))
}

// Holding returns the outermost of the paths that are among others, or have one of them inside.
func Holding(paths, others []string) []string {
	set, holders := pathset.New(paths), pathset.Set{}
	for _, other := range others {
		if holder, found := set.Covering(other); found {
			holders[holder] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !holders[strings.TrimSuffix(path, "/")] })
}

// ApartFrom returns the paths that neither are among others, nor lie in one of them, nor have one inside.
func ApartFrom(paths, others []string) []string {
	set, parents := pathset.New(others), pathset.Set{}
	for _, other := range others {
		for parent := range pathset.Ancestors(other) {
			parents[parent] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return set.Covers(path) || parents[strings.TrimSuffix(path, "/")]
	})
}
