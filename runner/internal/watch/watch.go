// Package watch lists tasks, follows them and waits for them. It keeps no state, so any process
// can watch any task. It may import lookup, supervisor, detached, batch and what those import.
package watch

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/internal/wake"
	"github.com/coppice/coppice/runner/task"
)

// A Watcher reads tasks.
type Watcher struct {
	Store  *store.Store
	Finder *lookup.Finder
	Hub    *wake.Hub
	// Stopping is closed to end every wait as if its time were up.
	Stopping <-chan struct{}
	// IgnoresJobs is set in a job's own process, which must neither wait for itself nor cancel itself.
	IgnoresJobs bool
}

// A Follower is given each new piece of a transcript, in order.
type Follower func(text string)

// A wait says which tasks to wait for, and until when.
type wait struct {
	records []*state.Task
	// until is the end of the wait; the zero time is none.
	until time.Time
	// done is given the records after each change.
	done func([]*state.Task) bool
	// follow, if set, gets each task's stream from its offset on.
	follow  Follower
	offsets []int64
	// onOutput asks done after new output too, even with no follower.
	onOutput bool
	// reopens follows a task that had ended into a further turn.
	reopens bool
	// jobs, if set, are kept up to date with the records.
	jobs *jobs
}

// Deadline returns when a wait of ms that begins now ends, or the zero time.
func Deadline(ms *int) time.Time {
	if ms == nil {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(*ms) * time.Millisecond)
}

// block returns when the wait is done or its time is up. It updates the wait's records and
// offsets in place.
func (w Watcher) block(ctx context.Context, on wait) error {
	taskOf := map[string]int{} // the index of the record that each watched path belongs to
	for i, r := range on.records {
		taskOf[w.Store.Dir(r.ID)] = i
		if (on.follow != nil || on.onOutput) && !r.Finished() {
			taskOf[r.StreamFile] = i
		}
		if on.jobs.running(r) && on.jobs.follow != nil {
			taskOf[on.jobs.byTask[r.ID].OutputFile()] = i
		}
	}
	waiter := w.Hub.Watch(slices.Collect(maps.Keys(taskOf))...)
	defer waiter.Close()
	var timeUp <-chan time.Time
	if !on.until.IsZero() {
		timeUp = time.After(time.Until(on.until))
	}
	all := func(int) bool { return true }
	for stale, last := all, false; ; {
		if err := w.refresh(ctx, on, stale); err != nil {
			return err
		}
		if err := w.confirmEnd(ctx, on); err != nil || on.done(on.records) || last {
			return err
		}
		select {
		case <-waiter.Changed:
			changed := make([]bool, len(on.records))
			for path := range waiter.Take() {
				changed[taskOf[path]] = true
			}
			stale = func(i int) bool { return changed[i] }
		case <-waiter.Tick:
			stale = func(i int) bool { return !w.quiet(on, i) }
		case <-timeUp:
			stale, last = all, true
		case <-w.Stopping:
			stale, last = all, true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// confirmEnd reads tasks that all seem to have ended, until none has a new turn. They are read one by one, and
// the turn that mended one may have restarted another since that was read.
func (w Watcher) confirmEnd(ctx context.Context, on wait) error {
	for seen := 0; on.reopens && len(on.records) > 1 && allEnded(on.records) && seen != countTurns(on.records); {
		seen = countTurns(on.records)
		if err := w.refresh(ctx, on, func(int) bool { return true }); err != nil {
			return err
		}
	}
	return nil
}

func countTurns(records []*state.Task) (count int) {
	for _, r := range records {
		count += len(r.Turns)
	}
	return count
}

// quiet reports whether a task is known to have no news, so that its record need not be read: it had ended, or it is
// still queued.
func (w Watcher) quiet(on wait, i int) bool {
	r := on.records[i]
	if on.jobs.running(r) {
		return false
	}
	return r.Finished() || r.Turn().Phase == state.Queued && w.Store.Queue.Waiting(r.Turn().Entry) &&
		(on.follow == nil || fileSize(r.StreamFile) == on.offsets[i])
}

// refresh reads the stale tasks again. It reads each record before its stream, so that the stream of a turn that
// has ended is read to its end.
func (w Watcher) refresh(ctx context.Context, on wait, stale func(i int) bool) (err error) {
	for i, r := range on.records {
		if !stale(i) {
			continue
		}
		if on.reopens && r.Finished() {
			if now, err := w.Store.Get(r.ID); err == nil { // one that has expired stays as it ended
				r = now
			}
		}
		if !r.Finished() {
			if r, err = w.current(ctx, r); err != nil {
				return err
			}
		}
		on.records[i] = r
		for more := on.follow != nil; more; {
			piece, err := transcript.From(r.StreamFile, on.offsets[i], 1<<16)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if piece.Text != "" {
				on.offsets[i] = piece.End
				on.follow(piece.Text)
			}
			more = piece.Text != "" && piece.End < piece.Size
		}
		if on.records[i], err = on.jobs.refresh(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// current reads an unfinished task again.
func (w Watcher) current(ctx context.Context, r *state.Task) (*state.Task, error) {
	now, err := supervisor.Current(ctx, w.Store, r.ID)
	if err != nil && w.Store.Deleted(r.ID) {
		return nil, task.Refuse(task.RefusedNotFound, "%s was stopped, because its record or the whole state folder %s "+
			"was moved or deleted", r.Label(), w.Store.Config.Home)
	}
	return now, err
}
