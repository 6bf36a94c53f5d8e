// Package workspace looks after the folder that a task works in: it makes it, snapshots and audits
// it, syncs it, and removes it once the work is safe.
//
// It may import store, landing, batch, project and the leaves; not supervisor or anything above that.
package workspace

import (
	"path/filepath"
	"sync/atomic"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/poolworker"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
)

// A Workspace is a task's folder, with the task as this process last read or changed it. Its methods
// save each change as they make it. Outside git, only Command, Verify and the copies of files work.
type Workspace struct {
	// Emit gets the steps and the output of setup and of checks.
	Emit func(backend.Event)
	// Warn gets what the user should know of making or removing the folder.
	Warn func(warnings ...string)
	// Project, if set, stands in for the repository's settings as they are now.
	Project *project.Project

	// mark identifies the processes that the workspace starts.
	mark   string
	store  *store.Store
	repo   worktree.Repo
	latest *atomic.Pointer[state.Task]
	others confinement
}

// Of returns a task's workspace.
func Of(s *store.Store, t *state.Task) Workspace {
	w := Workspace{
		Emit: func(backend.Event) {}, Warn: func(...string) {},
		mark: t.Turn().Family.Mark, store: s, latest: &atomic.Pointer[state.Task]{},
	}
	w.latest.Store(t)
	if t.Repo != nil {
		w.repo = *t.Repo
	}
	return w
}

// AppendTo returns a Warn that adds to a list.
func AppendTo(list *[]string) func(...string) {
	return func(warnings ...string) { *list = append(*list, warnings...) }
}

// Task returns the task. The value is never changed: Update replaces it, so ask again after one.
func (w Workspace) Task() *state.Task { return w.latest.Load() }

func (w Workspace) worktree() *state.Worktree { return w.Task().Worktree }

// Update is store.Update for this task.
func (w Workspace) Update(change func(*state.Task) error) error {
	return w.remember(w.store.Update(w.Task().ID, change))
}

// Reload reads the task again.
func (w Workspace) Reload() error { return w.remember(w.store.Get(w.Task().ID)) }

func (w Workspace) remember(t *state.Task, err error) error {
	if err == nil {
		w.latest.Store(t)
	}
	return err
}

// Checkout is where the agent works: the worktree, or the user's own.
func (w Workspace) Checkout() worktree.Repo {
	if w.worktree() == nil {
		return w.repo
	}
	checkout := w.repo.Linked(w.worktree().Path)
	if w.Task().WasConfined() {
		return checkout.IgnoringOwnConfig()
	}
	return checkout
}

func (w Workspace) baselineDir() string { return w.store.File(w.Task().ID, "baseline") }
func (w Workspace) tempDir() string     { return w.store.File(w.Task().ID, "confined") }
func (w Workspace) keptDir() string     { return w.store.File(w.Task().ID, "attic") }

// Present reports whether the task has a worktree that is whole and on disk. Something that has begun to
// delete one has usually deleted its .git file.
func (w Workspace) Present() bool {
	return w.worktree() != nil && w.worktree().Folder.Made() && exists(filepath.Join(w.worktree().Path, ".git"))
}

// Dir returns the folder that the task works in, if it is there.
func (w Workspace) Dir() (string, error) {
	switch t := w.Task(); {
	case MayExist(t.WorkDir()):
		return t.WorkDir(), nil
	case !t.Finished():
		return "", task.Refuse(task.RefusedRunning, "%s is %s, and has no folder yet", t.Label(), t.Turn().Status())
	case t.Worktree == nil:
		return "", task.Refuse(task.RefusedNotFound, "the folder of %s is not there", t.Label())
	default:
		return "", task.Refuse(task.RefusedNotFound, "the folder of %s is not there", t.Label()).
			Do(task.ActionRestore, t.ID, "to bring it back")
	}
}

// CheckAtRest refuses a task whose work can be neither landed nor removed now.
func (w Workspace) CheckAtRest() error {
	switch t := w.Task(); {
	case t.Worktree == nil:
		return task.Refuse(task.RefusedInPlace, "%s ran in place, so its changes are in the checkout already", t.Label()).
			Do(task.ActionDiff, t.ID, "to see them")
	case !t.Finished():
		return StillRunning(t, "")
	}
	return w.checkVacant()
}

// checkVacant refuses while another task runs in place in this one's worktree.
func (w Workspace) checkVacant() error {
	entries, err := w.store.Queue.Entries()
	for other := range w.store.InCheckout(w.worktree().Path, entries) {
		if w.store.Queue.Alive(other.Turn().Entry) {
			return StillRunning(other, " in the worktree of "+w.Task().Label())
		}
	}
	return err
}

// StillRunning is the refusal for an unfinished task that is in the way. detail ends its sentence.
func StillRunning(t *state.Task, detail string) *task.Problem {
	return task.Refuse(task.RefusedRunning, "%s is still %s%s", t.Label(), t.Turn().Status(), detail).
		Do(task.ActionWait, t.ID, "").Do(task.ActionCancel, t.ID, "")
}

func (w Workspace) pool() pool.Pool { return w.store.Pool(w.repo) }

// WakePool has the pool of spare worktrees refilled and cleaned in the background, if it needs that.
func (w Workspace) WakePool() {
	if w.worktree() != nil {
		poolworker.Wake(w.pool())
	}
}
