package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
	"github.com/coppice/coppice/worktree/snapshot"
)

// maxKeptIgnored is how many bytes of ignored files outlive a task's worktree.
const maxKeptIgnored = 100 << 20

// Remove frees the task's worktree. Its files are captured first, and the nested repositories and
// ignored files, which git does not hold, move to the state folder.
func (w Workspace) Remove(ctx context.Context) (err error) {
	if err := w.checkVacant(); err != nil {
		return fmt.Errorf("the worktree stays: %w", err)
	}
	wt, removal := w.worktree(), pool.Removal{Worktree: w.Checkout(), KeepDir: w.keptDir()}
	switch {
	case exists(wt.Path) && wt.Folder.Made():
		removal.Caches = w.caches(ctx)
		if removal.Keep, err = w.save(ctx, removal.Caches); err != nil {
			return fmt.Errorf("the worktree stays, because its work could not be saved: %w", err)
		}
	case exists(wt.Path) && !exists(filepath.Join(wt.Path, ".git")):
		// Coppice did not make this: perhaps an editor saved a file that was still open.
		aside := w.store.File(w.Task().ID, fmt.Sprint("found-", time.Now().UnixNano()))
		if err := os.Rename(wt.Path, aside); err != nil {
			return err
		}
		w.Warn("something had written to the worktree's path after it was removed; those files are now in " + aside)
	}
	if err := w.dispose(ctx, removal); err != nil {
		return fmt.Errorf("remove the worktree: %w", err)
	}
	if len(removal.Keep) > 0 {
		w.Warn(fmt.Sprintf("kept in %s, since git does not hold them: %s",
			filepath.Join(w.keptDir(), "files"), text.Some(removal.Keep)))
	}
	_ = worktree.RemoveAll(w.tempDir())
	return w.Update((*state.Task).RemoveFolder)
}

// dispose takes away a worktree whose work is safe.
func (w Workspace) dispose(ctx context.Context, removal pool.Removal) error {
	defer w.WakePool()
	w.tearDown(ctx, removal.Worktree)
	return w.pool().Remove(ctx, removal)
}

// caches returns the folders that a later task may reuse. It may not reuse a confined task's, which
// would run unconfined there, nor included files, which come afresh from the user's checkout.
func (w Workspace) caches(ctx context.Context) []string {
	p, err := project.Load(w.store, w.repo)
	confined := slices.ContainsFunc(w.Task().EditTurns(), func(turn *state.Turn) bool { return turn.Writable != nil })
	if err != nil || confined || !w.Present() || w.pool().Size == 0 {
		return nil
	}
	return slices.DeleteFunc(pool.Cacheable(ctx, w.Checkout(), p.Cache), func(folder string) bool {
		return slices.ContainsFunc(rawPaths(w.worktree().Included), func(included string) bool {
			return Under(included, folder) || Under(folder, included)
		})
	})
}

// save pins the worktree's files, and records and returns the paths that must move out of it.
func (w Workspace) save(ctx context.Context, caches []string) (keep []string, err error) {
	pin := w.Capture
	if !w.Present() {
		pin = w.pinRemains
	}
	found, err := pin(ctx)
	if err != nil {
		return nil, err
	}
	if len(found.ReadErrors) > 0 {
		return nil, errors.New(found.ReadErrors[0])
	}
	if err := w.confirmSaved(ctx); err != nil {
		return nil, err
	}
	inCache := func(path string) bool {
		return slices.ContainsFunc(caches, func(folder string) bool { return Under(path, folder) })
	}
	cached := slices.DeleteFunc(slices.Clone(found.Ignored), func(path string) bool { return !inCache(path) })
	if len(cached) > 0 {
		w.Warn("not kept with the task, being a cache in " + project.ConfigName + ": " + text.Some(cached))
	}
	found.Ignored = slices.DeleteFunc(found.Ignored, inCache)
	keep, dropped := w.chooseKept(found)
	if len(dropped) > 0 {
		w.Warn(fmt.Sprintf("dropped ignored files beyond the %d MiB that are kept: %s",
			maxKeptIgnored>>20, text.Some(dropped)))
	}
	if err := worktree.RemoveAll(w.keptDir()); err != nil {
		return nil, err
	}
	return keep, w.Update(func(t *state.Task) error { return t.KeepFiles(task.Paths(sortedUnion(keep))) })
}

// pinRemains saves a folder that something else has begun to delete. Its missing files are not the
// task's doing, so it does not become the task's work.
func (w Workspace) pinRemains(ctx context.Context) (found snapshot.Snapshot, err error) {
	if err := w.returnKeptFiles(); err != nil {
		return found, err
	}
	if found, err = w.checkpoint(ctx); err != nil || found.Tree == w.worktree().Work.Tree {
		return found, err
	}
	ref, err := w.pinAside(ctx, found.Tree)
	w.Warn("the worktree was damaged from outside; what it held is at " + ref)
	return found, err
}

// SizeToKeep returns how many bytes Remove would move to the state folder.
func (w Workspace) SizeToKeep(found snapshot.Snapshot) (size int64) {
	keep, _ := w.chooseKept(found)
	for _, path := range keep {
		size += worktree.SizeOf(w.Checkout().Abs(path), -1)
	}
	return size
}

// chooseKept picks among what the snapshot's tree lacks: every nested repository, and then files
// before folders until those reach maxKeptIgnored.
func (w Workspace) chooseKept(found snapshot.Snapshot) (kept, dropped []string) {
	var files, folders []string
	for _, path := range slices.Concat(found.Oversized, found.Ignored) {
		if strings.HasSuffix(path, "/") {
			folders = append(folders, path)
		} else {
			files = append(files, path)
		}
	}
	kept = slices.Clone(found.Repos)
	room := int64(maxKeptIgnored)
	for _, path := range slices.Concat(files, folders) {
		file := w.Checkout().Abs(path)
		if !exists(file) {
			continue
		}
		if size := worktree.SizeOf(file, room); size <= room {
			kept, room = append(kept, path), room-size
		} else {
			dropped = append(dropped, path)
		}
	}
	return kept, dropped
}
