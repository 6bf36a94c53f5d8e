package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Remove deletes a worktree that Add made, and its entry. The caller snapshots
// it first. The paths to keep, which no tree can hold, move to the folder attic
// for PutBack, along with the repositories of its submodules.
func (r Repo) Remove(ctx context.Context, keep []string, attic string) error {
	trash, err := r.scratch()
	if err != nil {
		return err
	}
	defer func() { _ = RemoveAll(trash) }()
	if len(keep) == 0 {
		attic = trash
	}
	if err := os.MkdirAll(attic, 0o700); err != nil {
		return err
	}
	// Renaming the whole first means that a crash leaves no half-emptied worktree,
	// whose missing files would read as the task's deletions.
	for _, move := range r.atticMoves(attic) {
		if err := os.Rename(move[0], move[1]); err != nil && exists(move[0]) {
			return err
		}
	}
	unlock, err := r.lockEntries(ctx)
	if err != nil {
		return err
	}
	err = r.dropEntry(r.Root)
	unlock()
	if err != nil || len(keep) == 0 {
		return err
	}
	return pruneTo(filepath.Join(attic, "files"), keep)
}

func (r Repo) atticMoves(attic string) [][2]string {
	return [][2]string{
		{r.Root, filepath.Join(attic, "files")},
		{filepath.Join(r.GitDir, "modules"), filepath.Join(attic, "modules")},
	}
}

// pruneTo deletes everything under root but the paths to keep.
func pruneTo(root string, keep []string) error {
	kept, leading := newPathSet(keep), pathSet{}
	for _, path := range keep {
		for parent := range ancestors(path) {
			leading[parent] = true
		}
	}
	return filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == root {
			return err
		}
		path := filepath.ToSlash(file[len(root)+1:])
		if leading[path] && !kept[path] {
			return nil
		}
		if !kept[path] {
			err = RemoveAll(file)
		}
		if err == nil && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	})
}

// PutBack moves what Remove kept into a new worktree at the same path.
func (r Repo) PutBack(kept []string, attic string) error {
	moves := r.atticMoves(attic)[1:]
	for _, path := range kept {
		path = strings.TrimSuffix(path, "/")
		moves = append(moves, [2]string{r.abs(path), filepath.Join(attic, "files", filepath.FromSlash(path))})
	}
	for _, move := range moves {
		home, stored := move[0], move[1]
		if !exists(stored) {
			continue
		}
		if err := errors.Join(RemoveAll(home), os.MkdirAll(filepath.Dir(home), 0o777), os.Rename(stored, home)); err != nil {
			return err
		}
	}
	return RemoveAll(attic)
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
