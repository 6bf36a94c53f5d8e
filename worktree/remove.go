package worktree

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Remove takes away a worktree that Add made, and its entry. The caller snapshots
// it first. The paths to keep, which no tree can hold, move to the folder attic for
// PutBack, along with the repositories of its submodules. Of a large worktree, the
// rest stays in the trash until EmptyTrash.
func (r Repo) Remove(ctx context.Context, keep []string, attic string) error {
	return r.remove(ctx, keep, attic, r.trash)
}

func (r Repo) remove(ctx context.Context, keep []string, attic string, dispose func(files string)) (err error) {
	if len(keep) == 0 {
		if attic, err = r.scratch(); err != nil {
			return err
		}
		defer r.trash(attic)
	}
	// Renaming the whole first means that a crash leaves no half-emptied worktree,
	// whose missing files would read as the task's deletions.
	leaving := filepath.Join(attic, "leaving")
	if err := move(r.Root, leaving); err != nil {
		return err
	}
	if err := move(filepath.Join(r.GitDir, "modules"), filepath.Join(attic, "modules")); err != nil {
		return err
	}
	for _, path := range outermost(keep) {
		if _, err := (Repo{Root: leaving}).lstat(path); err != nil {
			continue // a link in the way must not lead the move elsewhere
		}
		if err := move(filepath.Join(leaving, path), filepath.Join(attic, "files", path)); err != nil {
			return err
		}
	}
	dispose(leaving)
	unlock, err := r.lockEntries(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return r.dropEntry(r.Root)
}

// move renames source, if it is there, in place of whatever is at target.
func move(source, target string) error {
	if !exists(source) {
		return nil
	}
	return errors.Join(RemoveAll(target), os.MkdirAll(filepath.Dir(target), 0o777), os.Rename(source, target))
}

// PutBack moves what Remove kept into a new worktree at the same path.
func (r Repo) PutBack(kept []string, attic string) error {
	if err := move(filepath.Join(attic, "modules"), filepath.Join(r.GitDir, "modules")); err != nil {
		return err
	}
	for _, path := range outermost(kept) {
		// A removal that was cut short left some of it with the rest.
		for _, place := range []string{"leaving", "files"} {
			if err := move(filepath.Join(attic, place, path), r.abs(path)); err != nil {
				return err
			}
		}
	}
	return RemoveAll(attic)
}

// trash makes path go at once. What is small is simply deleted.
func (r Repo) trash(path string) {
	const few = 500
	entries := 0
	_ = filepath.WalkDir(path, func(string, fs.DirEntry, error) error {
		if entries++; entries > few {
			return fs.SkipAll
		}
		return nil
	})
	if entries <= few || move(path, filepath.Join(r.StateDir, "trash", rand.Text())) != nil {
		_ = RemoveAll(path)
	}
}

// EmptyTrash deletes what was removed. Several processes may call it at once.
func EmptyTrash(stateDir string) {
	entries, _ := os.ReadDir(filepath.Join(stateDir, "trash"))
	for _, entry := range entries {
		_ = RemoveAll(filepath.Join(stateDir, "trash", entry.Name()))
	}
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
