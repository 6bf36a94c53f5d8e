package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/worktree"
)

// maxKeptIgnored is how many bytes of ignored files outlive a task's worktree.
const maxKeptIgnored = 100 << 20

// Remove frees the task's worktree, and saves the record. The files are pinned
// first; nested repositories and ignored files move to the task's attic.
func (w Workspace) Remove(ctx context.Context) (warnings []string, err error) {
	wt := w.record.Worktree
	var keep []string
	if _, err := os.Lstat(wt.Path); err == nil && wt.Ready {
		save := w.Capture
		if !w.Present() {
			save = w.pinRemains
		}
		snapshot, err := save(ctx)
		if err != nil {
			return nil, fmt.Errorf("the worktree stays, because its work could not be saved: %w", err)
		}
		if len(snapshot.Doubts) > 0 {
			return nil, fmt.Errorf("the worktree stays, because not all of it could be read: %s", snapshot.Doubts[0])
		}
		ignored, dropped := affordable(wt.Path, snapshot.Ignored)
		if len(dropped) > 0 {
			warnings = append(warnings, fmt.Sprintf("dropped ignored files beyond the %d MiB that are kept: %s", maxKeptIgnored>>20, text.Some(dropped)))
		}
		keep = slices.Concat(snapshot.Repos, ignored)
		wt.Kept = storedPaths(keep)
		if err := worktree.RemoveAll(w.attic()); err != nil {
			return nil, err
		}
	}
	if err := w.store.Save(w.record); err != nil {
		return nil, err
	}
	if err := w.checkout().Remove(ctx, keep, w.attic()); err != nil {
		return warnings, fmt.Errorf("remove the worktree: %w", err)
	}
	if len(keep) > 0 {
		warnings = append(warnings, fmt.Sprintf("kept in %s, since git does not hold them: %s", filepath.Join(w.attic(), "files"), text.Some(keep)))
	}
	wt.Ready = false
	return warnings, w.store.Save(w.record)
}

// pinRemains saves a folder that something else has begun to delete. Its missing
// files are not the task's doing, so it does not become the task's work.
func (w Workspace) pinRemains(ctx context.Context) (worktree.Snapshot, error) {
	snapshot, err := w.checkpoint(ctx)
	if err != nil {
		return snapshot, err
	}
	remains, err := w.repo.Record(ctx, snapshot.Tree, w.record.ID+": what was left of the worktree", w.record.Worktree.Work.Commit)
	if err != nil {
		return snapshot, err
	}
	return snapshot, w.repo.Pin(ctx, w.record.ID, map[string]string{"remains-" + remains.Commit[:8]: remains.Commit})
}

// affordable picks paths until they reach maxKeptIgnored, files before folders.
func affordable(root string, paths []string) (kept, dropped []string) {
	room := int64(maxKeptIgnored)
	isFolder := func(path string) bool { return path[len(path)-1] == '/' }
	files := slices.DeleteFunc(slices.Clone(paths), isFolder)
	folders := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isFolder(path) })
	for _, path := range slices.Concat(files, folders) {
		file := filepath.Join(root, filepath.FromSlash(path))
		if _, err := os.Lstat(file); err != nil {
			continue
		}
		if size := sizeOf(file, room); size <= room {
			kept, room = append(kept, path), room-size
		} else {
			dropped = append(dropped, path)
		}
	}
	return kept, dropped
}

// sizeOf adds up the files under path, and stops once they exceed limit.
func sizeOf(path string, limit int64) (size int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		if size > limit {
			return fs.SkipAll
		}
		return nil
	})
	return size
}
