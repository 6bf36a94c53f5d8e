package fleet

import (
	"context"
	"hash/crc32"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/task"
)

// A forecaster works out conflicts one task at a time, since each needs trial merges.
type forecaster struct {
	differ diff.Differ
	asked  chan struct{}

	mu sync.Mutex
	// allWork changes with the work of any task.
	allWork uint32
	made    map[string]forecast
	waiting []string
}

type forecast struct {
	*task.Forecast
	allWork uint32
	// expires is when to look again all the same, since nothing tells of the user's own commits and edits.
	expires time.Time
}

func newForecaster(d diff.Differ) *forecaster {
	return &forecaster{differ: d, asked: make(chan struct{}, 1), made: map[string]forecast{}}
}

func canConflict(t task.Overview) bool { return t.Review == task.Pending && t.Status.Finished() }

// addTo gives all the tasks of the fleet their last forecasts, and forgets the others.
func (f *forecaster) addTo(tasks []task.Overview) {
	f.mu.Lock()
	defer f.mu.Unlock()
	allWork, kept := crc32.NewIEEE(), map[string]forecast{}
	for i, t := range tasks {
		_, _ = allWork.Write([]byte(t.Work))
		if made, found := f.made[t.TaskID]; found && canConflict(t) {
			tasks[i].Forecast, kept[t.TaskID] = made.Forecast, made
		}
	}
	f.allWork, f.made = allWork.Sum32(), kept
}

// ask puts tasks first in line.
func (f *forecaster) ask(tasks []task.Overview) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var due []string
	for _, t := range tasks {
		if canConflict(t) && !slices.Contains(f.waiting, t.TaskID) && f.isDue(t.TaskID) {
			due = append(due, t.TaskID)
		}
	}
	f.waiting = append(due, f.waiting...)
	select {
	case f.asked <- struct{}{}:
	default:
	}
}

func (f *forecaster) isDue(id string) bool {
	return f.made[id].allWork != f.allWork || time.Now().After(f.made[id].expires)
}

func (f *forecaster) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.asked:
		}
		for id, allWork := f.first(); id != "" && ctx.Err() == nil; id, allWork = f.first() {
			began := time.Now()
			made := f.forecast(ctx, id)
			took := time.Since(began)
			if f.keep(id, forecast{made, allWork, time.Now().Add(max(15*time.Second, 200*took))}) {
				f.differ.Store.Pulse()
			}
			time.Sleep(took) // leaves half of a core to the tasks
		}
	}
}

func (f *forecaster) first() (id string, allWork uint32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.waiting) > 0 {
		id = f.waiting[0]
	}
	return id, f.allWork
}

func (f *forecaster) forecast(ctx context.Context, id string) *task.Forecast {
	d, err := f.differ.Diff(ctx, task.DiffRequest{TaskID: id, StatOnly: true})
	if err != nil {
		return &task.Forecast{Unknown: true}
	}
	return &task.Forecast{Conflicts: d.Conflicts, ConflictsWith: d.ConflictsWith, Unknown: d.Conflicts == nil}
}

// keep takes the task out of the line, unless some work changed while its forecast was being made.
func (f *forecaster) keep(id string, made forecast) (isNews bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiting = slices.DeleteFunc(f.waiting, func(other string) bool { return other == id })
	if made.allWork != f.allWork {
		f.waiting = append(f.waiting, id)
	}
	isNews = !reflect.DeepEqual(f.made[id].Forecast, made.Forecast)
	f.made[id] = made
	return isNews
}
