package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// Wait blocks until the tasks have ended, or one has, or the time is up.
func (w Watcher) Wait(ctx context.Context, req task.WaitRequest, follow Follower) (*task.Waited, error) {
	until := Deadline(req.WaitMS)
	records, err := w.awaited(ctx, req)
	if err != nil {
		return nil, err
	}
	var cleared []string
	// From the last, so that none starts in the slot of one that was just cancelled.
	for i, r := range slices.Backward(records) {
		if req.Cancel {
			w.cancel(r)
		} else if req.Acknowledge && calls(r) {
			// It may have come since the caller last looked.
			cleared = append(cleared, fmt.Sprintf("acknowledged: %s: %s", r.Label(), describeState(r)))
			if records[i], err = w.acknowledge(ctx, r); err != nil {
				return nil, err
			}
		}
	}
	cleared = text.Fit(cleared, 1500)
	v := &vigil{records: records, until: until}
	// The caller can leave ended tasks out of a list, but not out of a batch.
	before := 0
	if req.BatchID != "" {
		before = ended(records)
	}
	v.done = func() bool {
		return allDone(v.records) || !req.Cancel && (req.Any && ended(v.records) > before || slices.ContainsFunc(v.records, calls))
	}
	if req.BatchID != "" {
		err = w.keep(ctx, withProgress(v, follow))
		return describeBatch(v.records, cleared...), err
	}
	v.follow = follow
	for _, r := range records {
		v.offsets = append(v.offsets, size(r.StreamFile))
	}
	if err := w.keep(ctx, v); err != nil {
		return nil, err
	}
	waited := &task.Waited{Finished: allDone(v.records), Warnings: cleared, Hint: hint(v.records, "For each whose review is pending, read diff_task, then call merge_task or discard_task. watch_task has a task's whole result.")}
	if len(records) == 0 {
		waited.Hint = cmp.Or(w.elsewhere(), "No task is running in this repository; list_tasks shows those that have ended.")
	}
	return fill(waited, v.records), nil
}

func ended(records []*state.Task) (count int) {
	for _, r := range records {
		if r.Finished() {
			count++
		}
	}
	return count
}

func allDone(records []*state.Task) bool { return ended(records) == len(records) }

// calls reports whether a task wants attention while it still runs.
func calls(r *state.Task) bool { return !r.Finished() && r.Turn().Alert.Attention != "" }

func hint(records []*state.Task, whenDone string) string {
	switch {
	case allDone(records):
		return whenDone
	case slices.ContainsFunc(records, calls):
		return "A task that still runs wants attention: look with watch_task, then cancel it, or call wait_tasks again with acknowledge."
	}
	return "Some are still going: call wait_tasks again."
}

// acknowledge clears a task's attention. While the task runs, only its supervisor can.
func (w Watcher) acknowledge(ctx context.Context, r *state.Task) (*state.Task, error) {
	turn, seen := len(r.Turns), *r.Turn()
	if !r.Finished() {
		w.Store.Queue.Ring(seen.Entry, queue.Acknowledge)
		v := &vigil{records: []*state.Task{r}, until: time.Now().Add(proc.Grace)}
		v.done = func() bool { return !calls(v.records[0]) || v.records[0].Turn().Alerts != seen.Alerts }
		err := w.keep(ctx, v)
		return v.records[0], err
	}
	return w.Store.Update(r.ID, func(t *state.Task) error {
		if len(t.Turns) != turn {
			return nil
		}
		return t.Acknowledge()
	})
}

func (w Watcher) awaited(ctx context.Context, req task.WaitRequest) (records []*state.Task, err error) {
	switch {
	case req.BatchID != "" && req.TaskIDs != nil:
		return nil, errors.New("batch_id: give it or task_ids, not both")
	case req.BatchID != "":
		records, err = w.Finder.Batch(ctx, req.BatchID)
		if !req.Cancel && slices.ContainsFunc(records, w.isCaller) {
			return nil, errors.New("batch_id: this call comes from inside that batch, which cannot end while it waits")
		}
		return records, err
	case req.Cancel && len(req.TaskIDs) == 0:
		return nil, errors.New("task_ids: name the tasks to cancel")
	case req.TaskIDs == nil:
		records, err = w.unfinished(ctx)
		return slices.DeleteFunc(records, w.isCaller), err
	case len(req.TaskIDs) == 0:
		return nil, errors.New("task_ids: the list is empty; leave it out to wait for every unfinished task")
	}
	for _, ref := range req.TaskIDs {
		r, err := w.Finder.Find(ctx, ref, "")
		if err != nil {
			return nil, fmt.Errorf("task_ids: %w", err)
		}
		if w.isCaller(r) && !req.Cancel {
			return nil, fmt.Errorf("task_ids: this call comes from inside %s, which cannot end while it waits", r.Label())
		}
		if !slices.ContainsFunc(records, func(other *state.Task) bool { return other.ID == r.ID }) {
			records = append(records, r)
		}
	}
	return records, nil
}

// isCaller reports whether this process runs inside r, or inside a task that r started.
func (w Watcher) isCaller(r *state.Task) bool {
	line, _ := w.Store.Queue.Entries()
	caller := w.Store.Config.Parent
	for _, entry := range slices.Backward(line) {
		if entry.Task == caller && caller != r.ID {
			caller = entry.Parent
		}
	}
	return caller == r.ID && !r.Finished()
}

// elsewhere points to unfinished tasks that a look at one repository misses. A
// client that is told of none would start them again.
func (w Watcher) elsewhere() string {
	line, _ := w.Store.Queue.Entries()
	if line = slices.DeleteFunc(line, func(e queue.Entry) bool { return !w.Store.Queue.Alive(e) }); len(line) == 0 {
		return ""
	}
	return fmt.Sprintf("%d unfinished tasks are not shown; list_tasks with all finds those of other repositories", len(line))
}
