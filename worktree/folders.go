package worktree

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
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
