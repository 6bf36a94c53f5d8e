// Package fleet keeps an overview of all of a repository's tasks, for a face that stays open and asks often.
// It may import watch, diff and what those import.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Monitor reads a finished task's record again only when that has changed. It is safe for several goroutines.
type Monitor struct {
	watcher   watch.Watcher
	projects  []string
	forecasts *forecaster

	mu    sync.Mutex
	known map[string]known
	// targets has the target of each pending task, and tips where each stood at the last look.
	targets map[string]bool
	tips    map[string]worktree.CommitID
}

// A known task was read when its folder had this modification time.
type known struct {
	task.Overview
	modified time.Time
}

// New returns a Monitor of the default folder's repository, which works until ctx ends. checkout is nil outside git.
// It calls settle now and then, to notice published work that has been merged.
func New(
	ctx context.Context, w watch.Watcher, d diff.Differ, checkout *worktree.Repo, settle func(context.Context),
) (*Monitor, error) {
	projects, err := w.Finder.Projects(ctx, "")
	if err != nil {
		return nil, err
	}
	m := &Monitor{watcher: w, projects: projects, forecasts: newForecaster(d)}
	go m.forecasts.run(ctx)
	if checkout != nil {
		go m.followTargets(ctx, *checkout, settle)
	}
	return m, nil
}

// Fleet returns every task.
func (m *Monitor) Fleet(ctx context.Context) (*task.Fleet, error) {
	ctx = context.WithoutCancel(ctx) // what is read now is kept for the next call
	newest, err := m.watcher.Store.List(m.projects...)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	fleet, before := &task.Fleet{}, m.known
	m.known, m.targets = make(map[string]known, len(before)), map[string]bool{}
	for listed := range newest {
		switch overview, err := m.read(ctx, listed.ID, before[listed.ID]); {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			fleet.Warnings = append(fleet.Warnings, err.Error())
		case m.watcher.Store.Config.Permits(overview.Cwd):
			if overview.Review == task.Pending {
				m.targets[overview.Target] = true
				overview.Version += string(m.tips[overview.Target])
			}
			fleet.Tasks = append(fleet.Tasks, overview)
		}
	}
	m.forecasts.addTo(fleet.Tasks, m.tips)
	return fleet, nil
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
	if now.Status.Finished() && now.Job == nil && time.Since(now.modified) > timeResolution {
		m.known[id] = now
	}
	return now.Overview, nil
}

// followTargets polls, since nothing tells of the user's own commits and fetches.
func (m *Monitor) followTargets(ctx context.Context, checkout worktree.Repo, settle func(context.Context)) {
	for {
		settle(ctx)
		m.mu.Lock()
		targets, before := m.targets, m.tips
		m.mu.Unlock()
		tips := map[string]worktree.CommitID{}
		for target := range targets {
			tip, _ := checkout.Tip(ctx, target)
			if tip.Commit == "" {
				tip, _ = checkout.TipOf(ctx, "refs/remotes/"+target)
			}
			tips[target] = tip.Commit
		}
		if !maps.Equal(tips, before) {
			m.mu.Lock()
			m.tips = tips
			m.mu.Unlock()
			m.watcher.Store.Pulse()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(3 * time.Second):
		}
	}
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
