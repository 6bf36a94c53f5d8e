package health

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/task"
)

// Count adds up every task that this process may see.
func Count(ctx context.Context, s *store.Store) (*task.Metrics, error) {
	records, _, err := load(ctx, s)
	if err != nil {
		return nil, err
	}
	return &task.Metrics{Counters: count(records)}, ctx.Err()
}

func load(ctx context.Context, s *store.Store) (records []*state.Task, unreadable []string, err error) {
	ids, err := s.IDs()
	for _, id := range ids {
		if r, err := supervisor.Current(ctx, s, id); err == nil && s.Config.Permits(r.Cwd) {
			records = append(records, r)
		} else if err != nil && !errors.Is(err, store.ErrNotFound) {
			unreadable = append(unreadable, id)
		}
	}
	return records, unreadable, err
}

func count(records []*state.Task) []task.Counters {
	byBackend := map[string]*task.Counters{}
	of := func(turn *state.Turn) *task.Counters {
		name := turn.Settings.Backend
		byBackend[name] = cmp.Or(byBackend[name],
			&task.Counters{Backend: name, Tasks: map[task.Status]int{}, Merges: map[task.Strategy]int{}})
		return byBackend[name]
	}
	for _, r := range records {
		latest := of(r.Turn())
		latest.Tasks[r.Turn().Status()]++
		for _, turn := range r.Turns {
			if c := of(turn); turn.Result != nil && !turn.Lineage.NoAgent {
				c.Turns, c.Seconds = c.Turns+1, math.Round(1000*(c.Seconds+turn.Result.DurationSeconds))/1000
				c.Usage.Add(turn.Result.Usage)
			}
		}
		for _, l := range cmp.Or(r.Worktree, &state.Worktree{}).Landings {
			switch {
			case l.Found:
			case l.Undo:
				latest.Undos++
			default:
				latest.Merges[l.Strategy]++
			}
		}
	}
	all := []task.Counters{}
	for _, name := range slices.Sorted(maps.Keys(byBackend)) {
		all = append(all, *byBackend[name])
	}
	return all
}
