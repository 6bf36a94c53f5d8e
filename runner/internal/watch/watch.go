// Package watch reads tasks: it lists them, follows them and waits for them.
// It keeps no state of its own, so any process can observe any task.
package watch

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/queue"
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
	// Leaving ends every wait as if its time were up.
	Leaving <-chan struct{}
}

// A Follower is given each new piece of a transcript, in order.
type Follower func(text string)

// A vigil is one wait.
type vigil struct {
	records []*state.Task
	// until is the end of the wait; the zero time is none.
	until time.Time
	done  func() bool
	// follow, if set, gets each task's stream from its offset on.
	follow  Follower
	offsets []int64
	// onOutput wakes the wait for output even with no follower.
	onOutput bool
}

// Deadline returns when a wait of ms that begins now ends, or the zero time.
func Deadline(ms *int) time.Time {
	if ms == nil {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(*ms) * time.Millisecond)
}

// keep waits, with v.records kept up to date, until v is done or its time is up.
func (w Watcher) keep(ctx context.Context, v *vigil) error {
	var paths []string
	for _, r := range v.records {
		paths = append(paths, w.Store.Dir(r.ID))
		if (v.follow != nil || v.onOutput) && !r.Finished() {
			paths = append(paths, r.StreamFile)
		}
	}
	waiter := w.Hub.Watch(paths...)
	defer waiter.Close()
	var timeUp <-chan time.Time
	if !v.until.IsZero() {
		timeUp = time.After(time.Until(v.until))
	}
	for last := false; ; {
		if err := w.refresh(ctx, v); err != nil || v.done() || last {
			return err
		}
		select {
		case <-waiter.Changed:
		case <-waiter.Tick:
		case <-timeUp:
			last = true
		case <-w.Leaving:
			last = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// refresh reads each record before its stream, so that the stream of a turn that
// has ended is read to its end.
func (w Watcher) refresh(ctx context.Context, v *vigil) (err error) {
	for i, r := range v.records {
		if !r.Finished() {
			if r, err = supervisor.Current(ctx, w.Store, r.ID); err != nil {
				return err
			}
			v.records[i] = r
		}
		for more := v.follow != nil; more; {
			piece, err := transcript.From(r.StreamFile, v.offsets[i], 1<<16)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if piece.Text != "" {
				v.offsets[i] = piece.End
				v.follow(piece.Text)
			}
			more = piece.Text != "" && piece.End < piece.Size
		}
	}
	return nil
}

func (w Watcher) cancel(r *state.Task) {
	if !r.Finished() {
		w.Store.Queue.Ring(r.Turn().Entry, queue.Cancel)
	}
}

// Await waits for the turn that was just started. If ctx ends first, the turn is
// cancelled, and its result says so.
func (w Watcher) Await(ctx context.Context, started *state.Task, until time.Time, follow Follower) (task.Reply, error) {
	number := len(started.Turns)
	v := &vigil{records: []*state.Task{started}, until: until, follow: follow, offsets: []int64{started.Turn().Offset}}
	v.done = func() bool { return v.records[0].Turns[number-1].Status().Finished() }
	err := w.keep(ctx, v)
	if ctx.Err() != nil {
		w.cancel(started)
		v.until = time.Time{}
		err = w.keep(context.WithoutCancel(ctx), v)
	}
	if err != nil {
		return nil, err
	}
	if r := v.records[0]; v.done() {
		return r.Result(r.Turns[number-1]), nil
	}
	return Handle(v.records[0]), nil
}

// Handle describes a task that is still going on.
func Handle(r *state.Task) *task.Handle {
	return &task.Handle{
		TaskID: r.ID, Name: r.Name, Status: r.Turn().Status(), Started: true, Worktree: r.WorktreeInfo(),
		StreamFile: r.StreamFile, TranscriptFile: r.TranscriptFile, Warnings: append([]string{}, r.Turn().Warnings...),
		Note: "The task goes on, even if this client quits. Call wait_tasks for its result, or watch_task to look in or to cancel it.",
	}
}
