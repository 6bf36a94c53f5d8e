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
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
	"github.com/coppice/coppice/worktree/snapshot"
)

// maxKeptIgnored is how many bytes of ignored files outlive a task's worktree.
const maxKeptIgnored = 100 << 20

// Remove frees the task's worktree, and saves the record. The files are pinned
// first; nested repositories and ignored files move to the task's attic.
func (w Workspace) Remove(ctx context.Context) (warnings []string, err error) {
	wt := w.record.Worktree
	if err := w.CheckVacant(); err != nil {
		return nil, fmt.Errorf("the worktree stays: %w", err)
	}
	var keep, caches []string
	switch {
	case exists(wt.Path) && wt.Ready:
		caches = w.caches(ctx)
		if keep, warnings, err = w.save(ctx, caches); err != nil {
			return nil, fmt.Errorf("the worktree stays, because its work could not be saved: %w", err)
		}
	case exists(wt.Path) && !exists(filepath.Join(wt.Path, ".git")):
		// Coppice did not make this: perhaps an editor saved a file that was still open.
		aside := w.store.File(w.record.ID, fmt.Sprint("found-", time.Now().UnixNano()))
		if err := os.Rename(wt.Path, aside); err != nil {
			return nil, err
		}
		warnings = append(warnings, "something had written to the worktree's path after it was removed; those files are now in "+aside)
	}
	if err := w.store.Save(w.record); err != nil {
		return nil, err
	}
	if err := w.dispose(ctx, w.Checkout(), keep, caches...); err != nil {
		return warnings, fmt.Errorf("remove the worktree: %w", err)
	}
	if len(keep) > 0 {
		warnings = append(warnings, fmt.Sprintf("kept in %s, since git does not hold them: %s", filepath.Join(w.attic(), "files"), text.Some(keep)))
	}
	wt.Ready = false
	_ = worktree.RemoveAll(w.tempDir())
	return warnings, w.store.Save(w.record)
}

// dispose takes away a worktree whose work is safe.
func (w Workspace) dispose(ctx context.Context, checkout worktree.Repo, keep []string, caches ...string) error {
	defer w.TendPool()
	return w.pool().Remove(ctx, pool.Removal{Worktree: checkout, Keep: keep, KeepDir: w.attic(), Caches: caches})
}

// caches returns the folders to hand on to a later task. A confined agent's would
// run unconfined there, and included files are the user's to give afresh.
func (w Workspace) caches(ctx context.Context) []string {
	p, err := project.Load(w.store, w.repo)
	confined := slices.ContainsFunc(w.record.Turns, func(turn *store.Turn) bool { return turn.Writable != nil && !turn.ReadOnly })
	if err != nil || confined || !w.Present() || w.pool().Size == 0 {
		return nil
	}
	return slices.DeleteFunc(pool.Cacheable(ctx, w.Checkout(), p.Cache), func(folder string) bool {
		return slices.ContainsFunc(w.record.Worktree.Private, func(included task.Path) bool {
			return inFolder(string(included), folder) || inFolder(folder, string(included))
		})
	})
}

func inFolder(path, folder string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}

// CheckVacant returns an error if another task is running in place in the worktree.
func (w Workspace) CheckVacant() error {
	others, err := w.store.Unfinished(w.record.Project())
	for _, other := range others {
		if other.InCheckout(w.record.Worktree.Path) && w.store.Queue.Alive(other.Turn().Entry) {
			return fmt.Errorf("%s is still %s in the worktree of %s; wait for it or cancel it", other.Label(), other.Turn().Status, w.record.Label())
		}
	}
	return err
}

// save pins the worktree's files, and returns what must move to the attic.
func (w Workspace) save(ctx context.Context, caches []string) (keep, warnings []string, err error) {
	var snap snapshot.Snapshot
	if w.Present() {
		snap, err = w.Capture(ctx)
	} else if err = w.putBack(); err == nil {
		snap, warnings, err = w.pinRemains(ctx)
	}
	if err != nil {
		return nil, nil, err
	} else if len(snap.ReadErrors) > 0 {
		return nil, nil, errors.New(snap.ReadErrors[0])
	}
	wt := w.record.Worktree
	var cached, own []string
	for _, path := range snap.Ignored {
		if slices.ContainsFunc(caches, func(folder string) bool { return inFolder(path, folder) }) {
			cached = append(cached, path)
		} else {
			own = append(own, path)
		}
	}
	snap.Ignored = own
	if len(cached) > 0 {
		warnings = append(warnings, "not kept with the task, being a cache in "+project.ConfigName+": "+text.Some(cached))
	}
	ignored, dropped := w.affordable(snap)
	if len(dropped) > 0 {
		warnings = append(warnings, fmt.Sprintf("dropped ignored files beyond the %d MiB that are kept: %s", maxKeptIgnored>>20, text.Some(dropped)))
	}
	keep = slices.Concat(snap.Repos, ignored)
	wt.Kept = storedPaths(keep)
	return keep, warnings, worktree.RemoveAll(w.attic())
}

// pinRemains saves a folder that something else has begun to delete. Its missing
// files are not the task's doing, so it does not become the task's work.
func (w Workspace) pinRemains(ctx context.Context) (snap snapshot.Snapshot, warnings []string, err error) {
	work := w.record.Worktree.Work
	if snap, err = w.checkpoint(ctx); err != nil || snap.Tree == work.Tree {
		return snap, nil, err
	}
	ref, err := w.pinAside(ctx, snap.Tree)
	return snap, []string{"the worktree was damaged from outside; what it held is at " + ref}, err
}

// pinAside keeps a tree that is not the task's work, and returns its ref.
func (w Workspace) pinAside(ctx context.Context, tree worktree.TreeID) (ref string, err error) {
	remains, err := w.repo.InternalCommit(ctx, tree, w.record.ID+": what was found in the worktree", w.record.Worktree.Work.Commit)
	if err != nil {
		return "", err
	}
	name := remainsPin + string(remains.Commit[:12])
	return w.ref(name), w.repo.Pin(ctx, w.record.ID, map[string]worktree.CommitID{name: remains.Commit})
}

// SizeToKeep returns how many bytes Remove would move to the attic.
func (w Workspace) SizeToKeep(snap snapshot.Snapshot) (size int64) {
	root := w.record.Worktree.Path
	ignored, _ := w.affordable(snap)
	for _, path := range slices.Concat(snap.Repos, ignored) {
		size += worktree.SizeOf(filepath.Join(root, filepath.FromSlash(path)), -1)
	}
	return size
}

// affordable picks among what the snapshot's tree lacks until that reaches
// maxKeptIgnored, files before folders.
func (w Workspace) affordable(snap snapshot.Snapshot) (kept, dropped []string) {
	root, paths := w.record.Worktree.Path, slices.Concat(snap.Oversized, snap.Ignored)
	room := int64(maxKeptIgnored)
	isFolder := func(path string) bool { return strings.HasSuffix(path, "/") }
	files := slices.DeleteFunc(slices.Clone(paths), isFolder)
	folders := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isFolder(path) })
	for _, path := range slices.Concat(files, folders) {
		file := filepath.Join(root, filepath.FromSlash(path))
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
