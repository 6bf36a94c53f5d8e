package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/control"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// Wait blocks until the tasks and their jobs have ended, or one has, or the time is up.
func (w Watcher) Wait(ctx context.Context, req task.WaitRequest, follow Follower) (*task.Waited, error) {
	until := Deadline(req.WaitMS)
	records, err := w.awaited(ctx, req)
	if err != nil {
		return nil, err
	}
	js, err := w.findJobs(ctx, follow, records)
	if err != nil {
		return nil, err
	}
	if req.Cancel {
		js.cancel()
	}
	var cleared []string
	// Go backwards, so that no queued task starts in the slot of one that was just cancelled.
	for i, r := range slices.Backward(records) {
		if req.Cancel {
			control.Cancel(w.Store, r)
		} else if req.Acknowledge && wantsAttention(r) {
			// Report what is cleared: it may have been raised since the caller last looked.
			cleared = append(cleared, fmt.Sprintf("acknowledged: %s: %s", r.Label(), describeState(r)))
			if records[i], err = w.acknowledge(ctx, r); err != nil {
				return nil, err
			}
		}
	}
	on := wait{records: records, until: until, reopens: !req.Cancel, jobs: js, done: waitIsOver(req, records, js)}
	if req.BatchID != "" {
		on.done = withProgress(follow, on.done)
		err = w.block(ctx, on)
		return js.addTo(ctx, describeBatch(records, cleared...), records), err
	}
	on.follow = follow
	for _, r := range records {
		on.offsets = append(on.offsets, fileSize(r.StreamFile))
	}
	if err := w.block(ctx, on); err != nil {
		return nil, err
	}
	waited := js.addTo(ctx, describeAll(records, cleared), records)
	if len(records) == 0 {
		waited.Elsewhere = w.countUnfinished()
	}
	return waited, nil
}

// waitIsOver returns the condition that ends a wait which began with these records.
func waitIsOver(req task.WaitRequest, before []*state.Task, js *jobs) func([]*state.Task) bool {
	// The caller can leave ended tasks out of a list, but not out of a batch.
	finished := (*state.Task).Finished
	if req.BatchID != "" {
		finished = endedSince(before)
	}
	isNews := func(r *state.Task) bool { return finished(r) && !js.running(r) || js.ended(r) }
	return func(now []*state.Task) bool {
		early := req.Any && slices.ContainsFunc(now, isNews) || needsCaller(now, req.IgnoreAttention)
		return allEnded(now) && !slices.ContainsFunc(now, js.running) || early && !req.Cancel
	}
}

// endedSince returns whether a task has finished, other than as it had in these records.
func endedSince(before []*state.Task) func(*state.Task) bool {
	endedAtTurn := map[string]int{}
	for _, r := range before {
		if r.Finished() {
			endedAtTurn[r.ID] = len(r.Turns)
		}
	}
	return func(r *state.Task) bool { return r.Finished() && len(r.Turns) > endedAtTurn[r.ID] }
}

func countEnded(records []*state.Task) (count int) {
	for _, r := range records {
		if r.Finished() {
			count++
		}
	}
	return count
}

func allEnded(records []*state.Task) bool { return countEnded(records) == len(records) }

// wantsAttention reports whether a task wants attention while it still runs.
func wantsAttention(r *state.Task) bool { return !r.Finished() && r.Turn().Alert.Attention != "" }

// awaitsAnswer reports whether a task's agent waits for an answer, which ends every wait but a cancel's.
func awaitsAnswer(r *state.Task) bool { return len(r.OpenRequests()) > 0 }

func needsCaller(records []*state.Task, ignoreAttention bool) bool {
	return slices.ContainsFunc(records, awaitsAnswer) || !ignoreAttention && slices.ContainsFunc(records, wantsAttention)
}

// acknowledge clears a task's attention. While the task runs, only its supervisor can.
func (w Watcher) acknowledge(ctx context.Context, r *state.Task) (*state.Task, error) {
	turn, seen := len(r.Turns), *r.Turn()
	if !r.Finished() {
		w.Store.Queue.Send(seen.Entry, queue.Acknowledge)
		on := wait{records: []*state.Task{r}, until: time.Now().Add(proc.Grace)}
		on.done = func(now []*state.Task) bool { return !wantsAttention(now[0]) || now[0].Turn().Alerts != seen.Alerts }
		err := w.block(ctx, on)
		return on.records[0], err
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
		return nil, task.Invalid("batch_id", "name a batch or tasks, not both")
	case req.BatchID != "":
		records, err = w.Finder.Batch(ctx, req.BatchID)
		if !req.Cancel && slices.ContainsFunc(records, w.isCaller) {
			return nil, task.Invalid("batch_id",
				"this call comes from inside that batch, which cannot end while it waits")
		}
		return records, err
	case req.Cancel && len(req.TaskIDs) == 0:
		return nil, task.Invalid("task_ids", "name the tasks to cancel")
	case req.TaskIDs == nil:
		if records, err = w.unfinished(ctx); err == nil {
			records, err = w.withJobs(ctx, records)
		}
		return slices.DeleteFunc(records, w.isCaller), err
	case len(req.TaskIDs) == 0:
		return nil, task.Invalid("task_ids", "the list is empty; leave it out to wait for every unfinished task")
	}
	for _, ref := range req.TaskIDs {
		r, err := w.Finder.Find(ctx, ref, "")
		if err != nil {
			return nil, task.About("task_ids", err)
		}
		if w.isCaller(r) && !req.Cancel {
			return nil, task.Invalid("task_ids",
				"this call comes from inside %s, which cannot end while it waits", r.Label())
		}
		if !slices.ContainsFunc(records, func(other *state.Task) bool { return other.ID == r.ID }) {
			records = append(records, r)
		}
	}
	return records, nil
}

// isCaller reports whether this process runs inside r, or inside a task that r started.
func (w Watcher) isCaller(r *state.Task) bool {
	caller := w.Store.Config.Parent
	if caller == "" {
		return false
	}
	entries, _ := w.Store.Queue.Entries()
	for _, entry := range slices.Backward(entries) {
		if entry.Task == caller && caller != r.ID {
			caller = entry.Parent
		}
	}
	return caller == r.ID && !r.Finished()
}

// countUnfinished counts the running and queued tasks of every repository.
func (w Watcher) countUnfinished() int {
	entries, _ := w.Store.Queue.Entries()
	return len(slices.DeleteFunc(entries, func(e queue.Entry) bool { return !w.Store.Queue.Alive(e) }))
}
