// Package workspace looks after the folder that a task works in: it makes it,
// snapshots and audits it, and removes it once the work is safe.
package workspace

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/poolworker"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A Workspace is a task's folder. Its methods change the record in memory, and the
// caller saves it, unless they say otherwise. Outside git, only Command works.
type Workspace struct {
	// Emit gets the steps and the output of setup and of checks.
	Emit func(backend.Event)
	// Mark is that of the processes which the workspace starts.
	Mark string

	store  *store.Store
	record *store.Record
	repo   worktree.Repo
}

// Of returns a task's workspace.
func Of(s *store.Store, r *store.Record) Workspace {
	w := Workspace{store: s, record: r, Emit: func(backend.Event) {}, Mark: r.Turn().Family.Mark}
	if r.Repo != nil {
		w.repo = *r.Repo
	}
	return w
}

// Checkout is where the agent works: the worktree, or the user's own.
func (w Workspace) Checkout() worktree.Repo {
	if w.record.Worktree == nil {
		return w.repo
	}
	return w.repo.Linked(w.record.Worktree.Path)
}

func (w Workspace) baselineDir() string { return w.store.File(w.record.ID, "baseline") }
func (w Workspace) tempDir() string     { return w.store.File(w.record.ID, "confined") }
func (w Workspace) attic() string       { return w.store.File(w.record.ID, "attic") }

func (w Workspace) baseline() (*snapshot.Baseline, error) {
	return snapshot.OpenBaseline(w.Checkout(), w.baselineDir())
}

// Present reports whether the task has a worktree that is whole and on disk.
func (w Workspace) Present() bool {
	return w.record.Worktree != nil && w.record.Worktree.Ready && w.Checkout().Exists()
}

func (w Workspace) pool() pool.Pool { return w.store.Pool(w.repo) }

// TendPool has the pool refilled and cleaned in the background, if it needs that.
func (w Workspace) TendPool() {
	if w.record.Worktree != nil {
		poolworker.Wake(w.pool())
	}
}

// WorkRef is the ref that keeps a worktree task's latest snapshot.
func (w Workspace) WorkRef() string { return w.ref(workPin) }

func (w Workspace) ref(name string) string { return "refs/coppice/" + w.record.ID + "/" + name }

// Pin makes the task's refs agree with its record.
func (w Workspace) Pin(ctx context.Context) error {
	pins := map[string]worktree.CommitID{}
	pin := func(name string, point worktree.Point) {
		if point.Commit != "" {
			pins[name] = point.Commit
		}
	}
	if wt := w.record.Worktree; wt != nil {
		pin("base", wt.Base)
		pin("pending", wt.Pending)
		pin(workPin, wt.Work)
	}
	pin(fmt.Sprint("before-", len(w.record.Turns)), w.record.Turn().Before)
	pin(fmt.Sprint("turn-", len(w.record.Turns)), w.record.Turn().After)
	return w.repo.Pin(ctx, w.record.ID, pins)
}

func rawPaths(paths []task.Path) (raw []string) {
	for _, path := range paths {
		raw = append(raw, string(path))
	}
	return raw
}

func storedPaths(raw []string) (paths []task.Path) {
	for _, path := range sortedUnion(raw) {
		paths = append(paths, task.Path(path))
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func sortedUnion(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

const workPin = "work"

// These begin the names of the pins on work that is in no diff.
const (
	leftPin    = "left-"
	remainsPin = "remains-"
)

// Unpin gives up the task's refs, but for its work if that is to stay. Those on work that
// is in no diff always stay, since nobody has merged or discarded that.
func (w Workspace) Unpin(ctx context.Context, workStays bool) error {
	keep := []string{leftPin, remainsPin}
	if workStays {
		keep = append(keep, workPin)
	}
	return w.repo.Unpin(ctx, w.record.ID, keep...)
}
