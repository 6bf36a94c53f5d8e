// Package review is what happens to a task's work after the turn: diff, merge,
// discard and expiry.
package review

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// A Reviewer acts on the tasks of one store.
type Reviewer struct {
	Store   *store.Store
	Finder  *lookup.Finder
	Watcher watch.Watcher

	// paged is the diff that is being read page by page.
	paged atomic.Pointer[rendering]

	mu   sync.Mutex
	jobs map[string]*job
}

// A refusal is an error that is reported as a result, with its kind and paths.
type refusal struct {
	kind    task.Code
	paths   []string
	message string
}

func (r *refusal) Error() string { return r.message }

// syncHelps reports whether err is a refusal that a sync with the target may end.
func syncHelps(err error) bool {
	r, refused := errors.AsType[*refusal](err)
	return refused && (r.kind == task.RefusedConflict || r.kind == task.RefusedVerifyFailed)
}

func refuse(kind task.Code, paths []string, format string, args ...any) error {
	return &refusal{kind: kind, paths: paths, message: fmt.Sprintf(format, args...)}
}

func (r *Reviewer) hold(ctx context.Context, ref task.Ref) (*store.Record, func(), error) {
	record, unlock, err := r.Finder.Hold(ctx, ref.TaskID, "")
	if err == nil {
		if err = record.CheckRepo(); err != nil {
			unlock()
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("task_id: %w", err)
	}
	return record, unlock, nil
}

// findDiffable finds a task that ran in a repository which is still there.
func (r *Reviewer) findDiffable(ctx context.Context, ref, cwd string) (*store.Record, error) {
	record, err := r.Finder.Find(ctx, ref, cwd)
	if err == nil {
		err = record.CheckRepo()
	}
	if err != nil {
		return nil, fmt.Errorf("task_id: %w", err)
	}
	if record.Repo == nil {
		return nil, fmt.Errorf("task_id: %s ran outside git, so there is no diff", record.Label())
	}
	return record, nil
}

// checkAtRest refuses a task whose work cannot be landed or removed at all.
func checkAtRest(s *store.Store, record *store.Record) error {
	switch {
	case record.Worktree == nil:
		return refuse(task.RefusedInPlace, nil, "%s ran in place, so its changes are in the checkout already; diff_task shows them", record.Label())
	case !record.Finished():
		return refuse(task.RefusedRunning, nil, "%s is still %s; wait for it or cancel it", record.Label(), record.Turn().Status)
	}
	if err := workspace.Of(s, record).CheckVacant(); err != nil {
		return refuse(task.RefusedRunning, nil, "%v", err)
	}
	return nil
}

// Path returns the folder that a task works in, if it is there.
func (r *Reviewer) Path(ctx context.Context, ref task.Ref) (string, error) {
	record, err := r.Finder.Find(ctx, ref.TaskID, "")
	switch {
	case err != nil:
		return "", fmt.Errorf("task_id: %w", err)
	case exists(record.WorkDir()):
		return record.WorkDir(), nil
	case !record.Finished():
		return "", fmt.Errorf("%s is %s, and has no folder yet", record.Label(), record.Turn().Status)
	}
	return "", fmt.Errorf("the folder of %s is not there; for a worktree, discard_task with restore brings it back", record.Label())
}

// exists says yes when in doubt, since a no lets things be deleted.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
