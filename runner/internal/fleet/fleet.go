// Package fleet keeps an overview of all the tasks in a scope, for a face that stays open and asks often.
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
	targets map[target]*worktree.Repo
	tips    map[target]worktree.CommitID
}

// A target is a branch of one repository.
type target struct{ project, branch string }

func targetOf(t task.Overview) target { return target{t.Project, t.Target} }

// A known task was read when its folder had this modification time.
type known struct {
	task.Overview
	repo     *worktree.Repo
	modified time.Time
}

// New returns a Monitor that works until ctx ends. It calls settle now and then, to notice published work that has
// been merged.
func New(
	ctx context.Context, w watch.Watcher, d diff.Differ, scope task.Scope, settle func(context.Context),
) (*Monitor, error) {
	projects, err := w.Finder.ProjectsIn(ctx, scope)
	if err != nil {
		return nil, err
	}
	m := &Monitor{watcher: w, projects: projects, forecasts: newForecaster(d)}
	go m.forecasts.run(ctx)
	go m.followTargets(ctx, settle)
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
	m.known, m.targets = make(map[string]known, len(before)), map[target]*worktree.Repo{}
	for listed := range newest {
		switch t, err := m.read(ctx, listed.ID, before[listed.ID]); {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			fleet.Warnings = append(fleet.Warnings, err.Error())
		case m.watcher.Store.Config.Permits(t.Cwd):
			if t.Review == task.Pending && t.repo != nil {
				m.targets[targetOf(t.Overview)] = t.repo
				t.Version += string(m.tips[targetOf(t.Overview)])
			}
			fleet.Tasks = append(fleet.Tasks, t.Overview)
		}
	}
	m.forecasts.addTo(fleet.Tasks, m.tips)
	return fleet, nil
}

func (m *Monitor) read(ctx context.Context, id string, before known) (known, error) {
	// Two changes this close together can leave a folder with the same time.
	const timeResolution = 2 * time.Second
	info, err := os.Stat(m.watcher.Store.Dir(id))
	if err != nil {
		return known{}, fmt.Errorf("%w: %w", store.ErrNotFound, err)
	}
	now := known{before.Overview, before.repo, info.ModTime()}
	if !now.modified.Equal(before.modified) {
		t, err := supervisor.Current(ctx, m.watcher.Store, id)
		if err != nil {
			return known{}, err
		}
		now.Overview, now.repo = m.watcher.Overview(ctx, t), t.Repo
	}
	if now.Status.Finished() && now.Job == nil && time.Since(now.modified) > timeResolution {
		m.known[id] = now
	}
	return now, nil
}

// followTargets polls, since nothing tells of the user's own commits and fetches.
func (m *Monitor) followTargets(ctx context.Context, settle func(context.Context)) {
	for {
		settle(ctx)
		m.mu.Lock()
		targets, before := m.targets, m.tips
		m.mu.Unlock()
		tips := map[target]worktree.CommitID{}
		for target, repo := range targets {
			tip, _ := repo.Tip(ctx, target.branch)
			if tip.Commit == "" {
				tip, _ = repo.TipOf(ctx, "refs/remotes/"+target.branch)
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

// ExpireForecasts makes Forecast work each one out again, for a user who has edited files by hand.
func (m *Monitor) ExpireForecasts() { m.forecasts.expire() }
