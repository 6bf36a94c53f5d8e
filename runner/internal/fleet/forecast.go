package fleet

import (
	"context"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A forecaster works out conflicts one task at a time, since each needs trial merges.
type forecaster struct {
	differ diff.Differ
	asked  chan struct{}
	// changed has the paths of each finished task's work. Only run uses it.
	changed map[string]changedPaths

	mu      sync.Mutex
	pending pendingWork
	made    map[string]forecast
	waiting []string
}

// pendingWork is the tasks that have not landed, and where their targets stand. sum changes with any of that.
type pendingWork struct {
	tasks []task.Overview
	tips  map[target]worktree.CommitID
	sum   uint32
}

type changedPaths struct {
	work  string
	paths []string
}

type forecast struct {
	*task.Forecast
	// sum is that of the pending work when it was last found to hold. basis is the part of that which it rests on.
	sum   uint32
	basis string
	// expires is when to look again all the same, since nothing tells of edits by hand or of a running agent's.
	expires time.Time
}

func newForecaster(d diff.Differ) *forecaster {
	return &forecaster{differ: d, asked: make(chan struct{}, 1), made: map[string]forecast{}}
}

func canConflict(t task.Overview) bool { return t.Review == task.Pending && t.Status.Finished() }

// addTo gives all the tasks of the fleet their last forecasts, and forgets the others.
func (f *forecaster) addTo(tasks []task.Overview, tips map[target]worktree.CommitID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	sum, kept := crc32.NewIEEE(), map[string]forecast{}
	f.pending = pendingWork{tips: tips}
	for i, t := range tasks {
		if t.Review == task.Pending {
			f.pending.tasks = append(f.pending.tasks, t)
			_, _ = fmt.Fprint(sum, t.TaskID, t.Work, tips[targetOf(t)])
		}
		if made, found := f.made[t.TaskID]; found && canConflict(t) {
			tasks[i].Forecast, kept[t.TaskID] = made.Forecast, made
		}
	}
	f.pending.sum, f.made = sum.Sum32(), kept
}

// ask puts tasks first in line.
func (f *forecaster) ask(tasks []task.Overview) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var due []string
	for _, t := range tasks {
		made := f.made[t.TaskID]
		if canConflict(t) && (made.sum != f.pending.sum || time.Now().After(made.expires)) && !slices.Contains(f.waiting, t.TaskID) {
			due = append(due, t.TaskID)
		}
	}
	f.waiting = append(due, f.waiting...)
	select {
	case f.asked <- struct{}{}:
	default:
	}
}

func (f *forecaster) expire() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, made := range f.made {
		made.expires = time.Time{}
		f.made[id] = made
	}
}

func (f *forecaster) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.asked:
		}
		for more := true; more && ctx.Err() == nil; {
			more = f.forecastFirst(ctx)
		}
	}
}

// forecastFirst reports whether a task was in line.
func (f *forecaster) forecastFirst(ctx context.Context) bool {
	f.mu.Lock()
	if len(f.waiting) == 0 {
		f.mu.Unlock()
		return false
	}
	id, pending, began := f.waiting[0], f.pending, time.Now()
	before := f.made[id]
	f.mu.Unlock()

	made := before
	near, basis := f.neighbours(ctx, id, pending)
	if made.sum = pending.sum; basis != before.basis || began.After(before.expires) {
		made.Forecast, made.basis = f.forecast(ctx, id, near), basis
		made.expires = time.Now().Add(max(30*time.Second, 1000*time.Since(began)))
	}

	f.mu.Lock()
	f.made[id], f.waiting = made, slices.DeleteFunc(f.waiting, func(other string) bool { return other == id })
	if pending.sum != f.pending.sum { // some work has changed meanwhile
		f.waiting = append(f.waiting, id)
	}
	f.mu.Unlock()
	if !reflect.DeepEqual(before.Forecast, made.Forecast) {
		f.differ.Store.Pulse()
	}
	time.Sleep(time.Since(began)) // leaves half of a core to the tasks
	return true
}

// neighbours returns the tasks that may change the same files as one, and a text that changes with the work of any of
// them or with the target.
func (f *forecaster) neighbours(ctx context.Context, id string, pending pendingWork) (ids []string, basis string) {
	f.readPaths(ctx, pending.tasks)
	at := slices.IndexFunc(pending.tasks, func(t task.Overview) bool { return t.TaskID == id })
	if ids = []string{}; at < 0 {
		return ids, ""
	}
	t := pending.tasks[at]
	works := []string{t.Work, string(pending.tips[targetOf(t)])}
	own, ownKnown := f.changed[id]
	for _, other := range pending.tasks {
		theirs, known := f.changed[other.TaskID]
		if t.MayCollide(other) && (!ownKnown || !known || len(worktree.Overlap(own.paths, theirs.paths)) > 0) {
			ids, works = append(ids, other.TaskID), append(works, other.Work)
		} else if slices.Contains(t.DependsOn, other.TaskID) {
			works = append(works, other.Work)
		}
	}
	return ids, fmt.Sprint(works)
}

// readPaths leaves out the tasks that still run, or whose work cannot be read.
func (f *forecaster) readPaths(ctx context.Context, tasks []task.Overview) {
	before := f.changed
	f.changed = make(map[string]changedPaths, len(tasks))
	for _, t := range tasks {
		if known := before[t.TaskID]; known.work == t.Work && t.Status.Finished() {
			f.changed[t.TaskID] = known
		} else if r, err := f.differ.Store.Get(t.TaskID); err == nil && r.Finished() {
			if paths, err := r.Repo.ChangedPaths(ctx, r.Worktree.PendingBase.Tree, r.Worktree.Work.Tree); err == nil {
				f.changed[t.TaskID] = changedPaths{t.Work, paths}
			}
		}
	}
}

func (f *forecaster) forecast(ctx context.Context, id string, against []string) *task.Forecast {
	d, err := f.differ.Diff(ctx, task.DiffRequest{TaskID: id, StatOnly: true, Against: against})
	if err != nil {
		return &task.Forecast{Unknown: true}
	}
	return &task.Forecast{Conflicts: d.Conflicts, ConflictsWith: d.ConflictsWith, Unknown: d.Conflicts == nil}
}
