package disk

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/worktree/internal/pathset"
)

func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Lstat sees a path as git does: one that leads through a symlink is absent.
func Lstat(root, path string) (fs.FileInfo, error) {
	for parent := range pathset.Ancestors(path) {
		if info, err := os.Lstat(filepath.Join(root, parent)); err == nil && !info.IsDir() {
			return nil, fs.ErrNotExist
		}
	}
	return os.Lstat(filepath.Join(root, path))
}

// CopyFile keeps the mode and the modification time. git needs an index's time
// to know which entries may have changed within the second that it was written.
func CopyFile(source, target string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(info.Mode().Perm()), out.Close(), os.Chtimes(target, info.ModTime(), info.ModTime()))
}

func syncFile(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Publish puts a private file in target's place, once it is safely on disk.
func Publish(partial, target string) error {
	if err := errors.Join(os.Chmod(partial, 0o600), syncFile(partial)); err != nil {
		return err
	}
	return os.Rename(partial, target)
}

// Move renames source, if it is there, in place of whatever is at target.
func Move(source, target string) error {
	if !Exists(source) {
		return nil
	}
	return errors.Join(RemoveAll(target), os.MkdirAll(filepath.Dir(target), 0o777), os.Rename(source, target))
}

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

// A Stamp changes whenever its file does. The zero stamp is an absent file.
type Stamp struct {
	Changed int64 `json:"changed"`
	Size    int64 `json:"size"`
}

// CopyEntry copies a file or a link, or makes a folder like the source.
func CopyEntry(source, target string) error {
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
		return CopyFile(source, target)
	}
	return nil
}

// Scratch makes a new private folder, which the caller removes.
func Scratch(stateDir string) (string, error) {
	dir := filepath.Join(stateDir, "tmp")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, "")
}

func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
