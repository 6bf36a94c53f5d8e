// Package lookup finds the task that a caller means by an id, a name or a file. It may import store,
// supervisor, workspace and batch.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A Finder resolves names in the repository of the default folder, and in those
// where this process has started tasks: a server's own folder is often none of
// the repositories that its client works on.
type Finder struct {
	Store *store.Store

	// started holds the project of each task that this process started, by the task's id.
	started sync.Map
}

// Remember notes a task that this process started.
func (f *Finder) Remember(r *state.Task) { f.started.Store(r.ID, r.Project()) }

// Started reports whether this process started the task.
func (f *Finder) Started(id string) bool {
	_, started := f.started.Load(id)
	return started
}

// Project returns the key of the repository that a cwd argument is in.
func (f *Finder) Project(ctx context.Context, cwd string) (string, error) {
	dir, err := f.Store.Config.WorkDir(cwd)
	if err != nil {
		return "", err
	}
	repo, err := worktree.Open(ctx, dir, f.Store.Config.Home)
	if errors.Is(err, worktree.ErrNotRepository) {
		return dir, nil
	}
	return repo.CommonDir, err
}

// Projects returns where to look for a name: in cwd alone, if it is given.
func (f *Finder) Projects(ctx context.Context, cwd string) ([]string, error) {
	project, err := f.Project(ctx, cwd)
	if cwd != "" {
		return []string{project}, err
	}
	var projects []string
	for _, used := range f.started.Range {
		projects = append(projects, used.(string))
	}
	if err == nil {
		projects = append(projects, project)
	} else if len(projects) == 0 {
		return nil, err
	}
	slices.Sort(projects)
	return slices.Compact(projects), nil
}

// ProjectsIn is Projects for a scope. For all of them it returns none, as Store.List takes it.
func (f *Finder) ProjectsIn(ctx context.Context, scope task.Scope) ([]string, error) {
	if scope.All {
		return nil, nil
	}
	return f.Projects(ctx, scope.Cwd)
}

// Find returns the task that ref names, after ending its turn if the supervisor has died.
// Where there is no such task, the error is store.ErrNotFound.
func (f *Finder) Find(ctx context.Context, ref, cwd string) (*state.Task, error) {
	id, err := f.resolve(ctx, strings.TrimSpace(ref), cwd)
	if err != nil {
		return nil, err
	}
	record, err := supervisor.Current(ctx, f.Store, id)
	if err == nil && !f.Store.Config.Permits(record.Cwd) {
		return nil, task.Refuse(task.RefusedInvalid, "%s ran outside AGY_MCP_ROOT", id)
	}
	return record, err
}

// Batch is Find for each of a batch's tasks, of which there is at least one.
func (f *Finder) Batch(ctx context.Context, ref string) (members batch.Members, err error) {
	defer func() { err = task.About("batch_id", err) }()
	if ref = strings.TrimSpace(ref); ref == store.Latest {
		if ref, err = f.latestBatch(ctx); err != nil {
			return nil, err
		}
	}
	if members, err = batch.Load(f.Store, "batch_"+strings.TrimPrefix(ref, "batch_")); err != nil {
		return nil, err
	}
	if len(members) == 0 {
		return nil, task.Refuse(task.RefusedNotFound, "the tasks of %s have been deleted", ref)
	}
	for i, member := range members {
		if members[i], err = f.Find(ctx, member.ID, ""); err != nil {
			return nil, err
		}
	}
	return members, nil
}

// TaskOrBatch is Batch for a batch's id, and otherwise Find.
func (f *Finder) TaskOrBatch(ctx context.Context, ref string) ([]*state.Task, error) {
	if task.IsBatchID(ref) {
		return f.Batch(ctx, ref)
	}
	t, err := f.Find(ctx, ref, "")
	if err != nil {
		return nil, err
	}
	return []*state.Task{t}, nil
}

// latestBatch skips the batches that agents started, unless the caller is that agent.
func (f *Finder) latestBatch(ctx context.Context) (string, error) {
	projects, err := f.Projects(ctx, "")
	if err != nil {
		return "", err
	}
	newest, err := f.Store.List(projects...)
	if err != nil {
		return "", err
	}
	for listed := range newest {
		r, err := f.Store.Get(listed.ID)
		if err == nil && r.Batch != nil && r.Turns[0].Entry.Parent == f.Store.Config.Parent {
			return r.Batch.ID, nil
		}
	}
	return "", errors.New("none has run in this repository")
}

// Lock is Find for a caller that will continue, merge or remove the task. It holds the task's lock.
func (f *Finder) Lock(ctx context.Context, ref, cwd string) (record *state.Task, unlock func(), err error) {
	if record, err = f.Find(ctx, ref, cwd); err != nil {
		return nil, nil, err
	}
	if err := store.CheckRepo(record); err != nil {
		return nil, nil, err
	}
	if record, unlock, err = supervisor.Lock(ctx, f.Store, record.ID); err != nil {
		return nil, nil, err
	}
	space := workspace.Of(f.Store, record)
	if err := space.Upgrade(ctx); err != nil {
		slog.Warn("a task stays in its old format", "error", err) // it works in that too
	}
	return space.Task(), unlock, nil
}

func (f *Finder) resolve(ctx context.Context, ref, cwd string) (string, error) {
	if filepath.Base(ref) != ref {
		dir := f.Store.Config.Transcripts
		if file := config.Resolve(ref); !filepath.IsAbs(ref) || filepath.Dir(file) != dir {
			return "", fmt.Errorf("%q is not a file in the state folder %s", text.Line(ref, 200), dir)
		}
		ref = filepath.Base(ref)
	}
	if id, ok := store.ParseID(ref); ok {
		return id, nil
	}
	projects, err := f.Projects(ctx, cwd)
	if err != nil {
		return "", err
	}
	if ref == store.Latest {
		return f.latest(projects)
	}
	var ids []string
	for _, project := range projects {
		id, err := f.Store.Aliased(store.NameAlias(project, ref))
		if err != nil {
			return "", err
		}
		if id != "" {
			ids = append(ids, id)
		}
	}
	switch len(ids) {
	case 0:
		return "", task.Refuse(task.RefusedNotFound,
			"%w in this repository: %q (a task of another goes by its id)", store.ErrNotFound, text.Line(ref, 100))
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("%q names a task in several repositories: use one of %s", ref, strings.Join(ids, ", "))
}

func (f *Finder) latest(projects []string) (string, error) {
	newest, err := f.Store.List(projects...)
	if err != nil {
		return "", err
	}
	for listed := range newest {
		if _, err := f.Store.LastSaved(listed.ID); err == nil {
			return listed.ID, nil
		}
	}
	return "", task.Refuse(task.RefusedNotFound, "%w: none has run in this repository", store.ErrNotFound)
}

// LockAll locks tasks in the order of their ids, so that two callers cannot wait for each other, and returns them as given.
func (f *Finder) LockAll(ctx context.Context, ids []string) (locked []*state.Task, unlock func(), err error) {
	tasks, unlocks := map[string]*state.Task{}, map[string]func(){}
	unlock = func() {
		for _, release := range unlocks {
			release()
		}
	}
	for _, id := range slices.Sorted(slices.Values(ids)) {
		t, release, err := f.Lock(ctx, id, "")
		if err != nil {
			unlock()
			return nil, nil, err
		}
		tasks[id], unlocks[id] = t, release
	}
	for _, id := range ids {
		locked = append(locked, tasks[id])
	}
	return locked, unlock, nil
}
