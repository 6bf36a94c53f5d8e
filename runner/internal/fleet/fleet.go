// Package fleet keeps an overview of all of a repository's tasks, for a face that stays open and asks often.
// It may import watch, diff and what those import.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/task"
)

// A Monitor reads a finished task's record again only when that has changed. It is safe for several goroutines.
type Monitor struct {
	watcher   watch.Watcher
	projects  []string
	settle    func(context.Context)
	forecasts *forecaster

	mu    sync.Mutex
	known map[string]known
}

// A known task was read when its folder had this modification time.
type known struct {
	task.Overview
	modified time.Time
}

// New returns a Monitor of the default folder's repository, which works until ctx ends. It calls settle before it
// lists the tasks.
func New(ctx context.Context, w watch.Watcher, d diff.Differ, settle func(context.Context)) (*Monitor, error) {
	projects, err := w.Finder.Projects(ctx, "")
	if err != nil {
		return nil, err
	}
	m := &Monitor{watcher: w, projects: projects, settle: settle, forecasts: newForecaster(d)}
	go m.forecasts.run(ctx)
	return m, nil
}

// Fleet returns every task.
func (m *Monitor) Fleet(ctx context.Context) (*task.Fleet, error) {
	m.settle(ctx)
	newest, err := m.watcher.Store.List(m.projects...)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	fleet, before := &task.Fleet{}, m.known
	m.known = make(map[string]known, len(before))
	for listed := range newest {
		switch overview, err := m.read(ctx, listed.ID, before[listed.ID]); {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			fleet.Warnings = append(fleet.Warnings, err.Error())
		case m.watcher.Store.Config.Permits(overview.Cwd):
			fleet.Tasks = append(fleet.Tasks, overview)
		}
	}
	m.forecasts.addTo(fleet.Tasks)
	return fleet, ctx.Err()
}

func (m *Monitor) read(ctx context.Context, id string, before known) (task.Overview, error) {
	// Two changes this close together can leave a folder with the same time.
	const timeResolution = 2 * time.Second
	info, err := os.Stat(m.watcher.Store.Dir(id))
	if err != nil {
		return task.Overview{}, fmt.Errorf("%w: %w", store.ErrNotFound, err)
	}
	now := known{before.Overview, info.ModTime()}
	if !now.modified.Equal(before.modified) {
		t, err := supervisor.Current(ctx, m.watcher.Store, id)
		if err != nil {
			return task.Overview{}, err
		}
		now.Overview = m.watcher.Overview(ctx, t)
	}
	if now.Status.Finished() && now.Job == nil && time.Since(now.modified) > timeResolution && ctx.Err() == nil {
		m.known[id] = now
	}
	return now.Overview, nil
}

// Task returns one task, by its id or its name, with no forecast.
func (m *Monitor) Task(ctx context.Context, ref string) (task.Overview, error) {
	t, err := m.watcher.Finder.Find(ctx, ref, "")
	if err != nil {
		return task.Overview{}, err
	}
	return m.watcher.Overview(ctx, t), nil
}

// Forecast has the conflicts of some tasks worked out in the background, unless they are known. Followers hear of
// each result.
func (m *Monitor) Forecast(tasks []task.Overview) { m.forecasts.ask(tasks) }
