package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/task"
)

// A bell passes on the signals that do not end the turn.
type bell struct{ moved, acknowledged chan struct{} }

// listen interrupts the turn when asked to.
func listen(ticket *queue.Ticket, interrupt context.CancelCauseFunc) bell {
	b, signals := bell{make(chan struct{}, 1), make(chan struct{}, 1)}, make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		interrupt(interruption{task.Cancelled, fmt.Sprintf("task was cancelled: its supervisor got the signal %q", <-signals)})
	}()
	go func() {
		for next, err := ticket.Next(); err == nil; next, err = ticket.Next() {
			to := b.moved
			switch next {
			case queue.Cancel:
				interrupt(errCancelled)
			case queue.Acknowledge:
				to = b.acknowledged
			}
			select {
			case to <- struct{}{}:
			default:
			}
		}
	}()
	return b
}

func (r *run) awaitSlot(ctx context.Context) error {
	if r.turn.Status != task.Queued {
		return nil
	}
	if r.turn.Entry.After == "" {
		r.log.Say("queued · waiting for a free slot")
	} else {
		r.log.Say("queued · waiting for the tasks that it depends on")
	}
	// A supervisor that dies rings nobody.
	tick := time.NewTicker(2 * time.Second)
	defer tick.Stop()
	for {
		admitted, err := r.store.Queue.Admitted(r.store.Config.MaxParallel)
		if err != nil {
			return err
		}
		if !r.store.Queue.Has(r.turn.Entry) {
			return errors.New("the task's place in the queue was deleted")
		}
		if slices.Contains(admitted, r.turn.Entry) {
			if r.dependencyAtWork(ctx) {
				if err := r.standAside(ctx); err != nil {
					return err
				}
				continue
			}
			if begun, err := r.begin(ctx); begun || err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.bell.moved:
		case <-tick.C:
			Reap(ctx, r.store, admitted)
		}
	}
}

func (r *run) begin(ctx context.Context) (bool, error) {
	unlock, err := r.store.LockAdmission(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	return r.store.Queue.Begin(r.turn.Entry, r.store.Config.MaxParallel)
}

// dependencyAtWork reports whether a task that this one is to start from has been given
// another turn. The queue knows only of their first.
func (r *run) dependencyAtWork(ctx context.Context) bool {
	return r.record.Batch != nil && !r.record.Worktree.HandedOut && slices.ContainsFunc(r.record.Batch.DependsOn, func(id string) bool {
		other, err := Settle(ctx, r.store, id)
		return err == nil && !other.Finished()
	})
}

// standAside leaves the slot to others, since the dependency may need it.
func (r *run) standAside(ctx context.Context) error {
	release, err := r.store.Queue.Hold(r.turn.Entry, r.store.Config.MaxParallel)
	defer release()
	for err == nil && r.dependencyAtWork(ctx) {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-time.After(500 * time.Millisecond):
		}
	}
	return err
}
