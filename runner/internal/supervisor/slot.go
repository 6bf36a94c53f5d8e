package supervisor

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// signals has the messages from the control pipe that do not end the turn.
type signals struct{ queueMoved, acknowledged chan struct{} }

// listen reads the control pipe, and interrupts the turn when that or a signal asks for it.
func listen(ticket *queue.Ticket, interrupt context.CancelCauseFunc) signals {
	s, system := signals{make(chan struct{}, 1), make(chan struct{}, 1)}, make(chan os.Signal, 1)
	signal.Notify(system, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		message := fmt.Sprintf("task was cancelled: its supervisor got the signal %q", <-system)
		interrupt(interruption{task.Cancelled, message})
	}()
	go func() {
		for next, err := ticket.Next(); err == nil; next, err = ticket.Next() {
			to := s.queueMoved
			switch next {
			case queue.Cancel:
				interrupt(interruption{task.Cancelled, "task was cancelled"})
			case queue.Acknowledge:
				to = s.acknowledged
			}
			select {
			case to <- struct{}{}:
			default:
			}
		}
	}()
	return s
}

// awaitSlot returns once the turn may run.
func (r *run) awaitSlot(ctx context.Context) error {
	entry := r.turn().Entry
	switch {
	case r.turn().Phase != state.Queued:
		return nil
	case entry.After == "":
		r.log.Say("queued · waiting for a free slot")
	default:
		r.log.Say("queued · waiting for the tasks that it depends on")
	}
	// Poll too: a crashed supervisor sends no signal.
	tick := time.NewTicker(2 * time.Second)
	defer tick.Stop()
	for {
		admitted, err := r.store.Queue.Admitted(r.store.Config.MaxParallel)
		if err != nil {
			return err
		}
		if !r.store.Queue.Has(entry) {
			return errOrphaned
		}
		if slices.Contains(admitted, entry) {
			if r.dependencyIsRunning(ctx) {
				if err := r.awaitDependencies(ctx); err != nil {
					return err
				}
				continue
			}
			if taken, err := r.takeSlot(ctx); taken || err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.signals.queueMoved:
		case <-tick.C:
			FreeDeadEntries(ctx, r.store, admitted)
		}
	}
}

func (r *run) takeSlot(ctx context.Context) (bool, error) {
	unlock, err := r.store.LockAdmission(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	return r.store.Queue.Begin(r.turn().Entry, r.store.Config.MaxParallel)
}

// dependencyIsRunning reports whether a task that this one is to start from has been given
// another turn. The queue knows only of their first.
func (r *run) dependencyIsRunning(ctx context.Context) bool {
	return r.task().AwaitsDependencies() && slices.ContainsFunc(r.task().Batch.DependsOn, func(id string) bool {
		other, err := Current(ctx, r.store, id)
		return err == nil && !other.Finished()
	})
}

// awaitDependencies leaves the slot to others meanwhile, since a dependency may need it.
func (r *run) awaitDependencies(ctx context.Context) error {
	release, err := r.store.Queue.Hold(r.turn().Entry, r.store.Config.MaxParallel)
	defer release()
	for err == nil && r.dependencyIsRunning(ctx) {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-time.After(500 * time.Millisecond):
		}
	}
	return err
}
