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

// A KeepPlan says what becomes of the files that a snapshot's tree lacks, when the worktree is removed.
type KeepPlan struct {
	// Paths move to the state folder.
	Paths []string
	// Names is the same in short, for the record and for people: an ignored folder stands for what has changed
	// in it. Ignored lists those of Names that are neither repositories nor large untracked files.
	Names, Ignored []string
	// Rebuildable is not kept.
	Rebuildable []string
}

// PlanKeep says what Remove would keep, given a snapshot of the worktree.
func (w Workspace) PlanKeep(ctx context.Context, found snapshot.Snapshot) (KeepPlan, error) {
	return w.planKeep(ctx, found, w.caches(ctx))
}

func (w Workspace) planKeep(ctx context.Context, found snapshot.Snapshot, caches []string) (KeepPlan, error) {
	others := slices.DeleteFunc(slices.Clone(found.Oversized), func(path string) bool {
		return !MayExist(w.Checkout().Abs(path))
	})
	others = sortedUnion(others, found.Repos)
	if len(found.Ignored) == 0 {
		return KeepPlan{Paths: others, Names: others}, nil
	}
	baseline, err := snapshot.OpenBaseline(w.Checkout(), w.baselineDir())
	if err != nil {
		return KeepPlan{}, err
	}
	sorted := baseline.SortIgnored(ctx, found.Ignored, caches)
	ignored := worktree.Holding(found.Ignored, sorted.Work)
	return KeepPlan{
		Paths: slices.Concat(others, sorted.Work), Names: sortedUnion(others, ignored),
		Ignored: worktree.ApartFrom(ignored, others), Rebuildable: sorted.Rebuildable,
	}, nil
}

// SizeOf adds up some of the worktree's files and folders.
func (w Workspace) SizeOf(paths []string) (size int64) {
	for _, path := range paths {
		size += worktree.SizeOf(w.Checkout().Abs(path), -1)
	}
	return size
}

// caches returns the project's cache folders, less those that hold included files.
func (w Workspace) caches(ctx context.Context) []string {
	p, err := project.Load(w.store, w.repo)
	if err != nil || !w.Present() {
		return nil
	}
	return worktree.ApartFrom(pool.Cacheable(ctx, w.Checkout(), p.Cache), rawPaths(w.worktree().Included))
}

// KeptNotes tells the user what waits in the state folder.
func (w Workspace) KeptNotes() (notes []string) {
	if kept := rawPaths(w.worktree().Kept); len(kept) > 0 {
		notes = append(notes, fmt.Sprintf("kept in %s, since git does not hold them: %s",
			filepath.Join(w.keptDir(), "files"), text.Some(kept)))
	}
	if edited := w.worktree().EditedIncluded(); len(edited) > 0 {
		notes = append(notes, "the task does not expire, since it has the only copy of its edits to included files: "+
			text.Some(edited))
	}
	return notes
}

// KeptIgnored returns the ignored files that wait in the state folder, and their size.
func (w Workspace) KeptIgnored() (paths []string, size int64) {
	paths = rawPaths(w.worktree().KeptIgnored)
	return paths, pool.SizeOfKept(paths, w.keptDir())
}

// DropIgnored deletes the ignored files that wait in the state folder. It writes the record last, when there is
// room for that.
func (w Workspace) DropIgnored() error {
	if err := pool.DropKept(rawPaths(w.worktree().KeptIgnored), w.keptDir()); err != nil {
		return err
	}
	return w.Update((*state.Task).DropIgnored)
}

// DropRebuildable deletes from the worktree the ignored folders that can be built again, and returns them with
// their size. It writes nothing, so it works on a full disk.
func (w Workspace) DropRebuildable(ctx context.Context) (dropped []string, size int64, err error) {
	if !w.Present() {
		return nil, 0, nil
	}
	if err := w.CheckAtRest(); err != nil {
		return nil, 0, err
	}
	baseline, err := snapshot.OpenBaseline(w.Checkout(), w.baselineDir())
	if err != nil {
		return nil, 0, err
	}
	if dropped, err = baseline.Rebuildable(ctx, w.caches(ctx)); err != nil {
		return nil, 0, err
	}
	size = w.SizeOf(dropped)
	for _, path := range dropped {
		err = errors.Join(err, worktree.RemoveFromFolder(w.Checkout().Abs(path)))
	}
	return dropped, size - w.SizeOf(dropped), err
}

// strayPrefix begins the name of a folder, among the task's private files, that holds files of unknown origin.
const strayPrefix = "found-"

// setAside moves files of unknown origin out of the way, and returns where they are now.
func (w Workspace) setAside(path string) (string, error) {
	aside := w.newStrayDir()
	return aside, pool.Move(path, aside)
}

func (w Workspace) newStrayDir() string {
	return w.store.File(w.Task().ID, fmt.Sprint(strayPrefix, time.Now().UnixNano()))
}

// CheckNoStrays fails while the task's private files hold what setAside put there, which has no other copy.
func (w Workspace) CheckNoStrays() error {
	dir := w.store.Dir(w.Task().ID)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), strayPrefix) {
			return fmt.Errorf("it does not expire until you move or delete %s", filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

func (p KeepPlan) record(t *state.Task) error {
	return t.KeepFiles(task.Paths(p.Names), task.Paths(p.Ignored))
}
