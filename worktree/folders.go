package worktree

import (
	"io/fs"
	"os"
	"path/filepath"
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
