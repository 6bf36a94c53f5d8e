package swap

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// reachable reports whether only real folders lead to path. Nothing is read or written through a link.
func (s *Swap) reachable(path string) bool {
	for parent := range pathset.Ancestors(path) {
		if !isFolder(filepath.Join(s.Root, parent)) {
			return false
		}
	}
	return true
}

func isFolder(file string) bool {
	info, err := os.Lstat(file)
	return err == nil && info.IsDir()
}

// fileAt returns the file or link at path, or nil.
func (s *Swap) fileAt(path string) fs.FileInfo {
	info, err := os.Lstat(filepath.Join(s.Root, path))
	if err != nil || info.IsDir() || !s.reachable(path) {
		return nil
	}
	return info
}

// holds reports whether a step's path has the file with this digest, or no file if that is "".
func (s *Swap) holds(step Step, want string) bool {
	if s.fileAt(string(step.Path)) == nil {
		return want == ""
	}
	got, err := digest(s.live(step))
	return err == nil && got == want
}

// digest covers a file's kind, whether it can be run, and its content.
func digest(file string) (string, error) {
	info, err := os.Lstat(file)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		target, err := os.Readlink(file)
		return "link " + disk.Digest(target), err
	}
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%o %x", info.Mode()&0o100, sum.Sum(nil)), err
}

// flush finds out now if the disk has no room for a file, and keeps a power cut from leaving it empty.
func flush(file string) error {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// put moves a file to a step's path. Empty folders there give way.
func (s *Swap) put(file string, step Step) error {
	path := string(step.Path)
	if err := s.MakeFolders(path); err != nil {
		return err
	}
	if isFolder(s.live(step)) && !removeEmptyTree(s.live(step)) {
		return fmt.Errorf("%s: %w", path, ErrChanged)
	}
	return move(file, s.live(step))
}

// MakeFolders makes the folders that lead to path.
func (s *Swap) MakeFolders(path string) error {
	for parent := range pathset.Ancestors(path) {
		folder := filepath.Join(s.Root, parent)
		if isFolder(folder) {
			continue
		}
		if disk.Exists(folder) {
			return fmt.Errorf("%s: %w", parent, ErrChanged)
		}
		if err := os.Mkdir(folder, 0o777); err != nil {
			return err
		}
	}
	return nil
}

func removeEmptyTree(folder string) bool {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !entry.IsDir() || !removeEmptyTree(filepath.Join(folder, entry.Name())) {
			return false
		}
	}
	return os.Remove(folder) == nil
}

// RemoveIfEmpty removes path if it is an empty folder.
func (s *Swap) RemoveIfEmpty(path string) {
	if folder := filepath.Join(s.Root, path); isFolder(folder) && s.reachable(path) {
		_ = os.Remove(folder)
	}
}

// move is a rename. Where a part of the checkout is on another file system, it copies and then renames.
func move(from, to string) error {
	err := os.Rename(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	partial := filepath.Join(filepath.Dir(to), ".coppice-partial")
	_ = os.Remove(partial)
	defer func() { _ = os.Remove(partial) }()
	if err := disk.CopyEntry(from, partial); err != nil {
		return err
	}
	if err := os.Rename(partial, to); err != nil {
		return err
	}
	return os.Remove(from)
}
