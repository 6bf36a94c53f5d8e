package supervisor

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// signals has the messages from the control pipe that do not end the turn.
type signals struct{ queueMoved, acknowledged, message, answer chan struct{} }

// wakeUp leaves a signal, unless one is there.
func wakeUp(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// listen reads the control pipe, and interrupts the turn when that or a signal asks for it.
func listen(ticket *queue.Ticket, interrupt context.CancelCauseFunc) signals {
	s := signals{make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)}
	system := make(chan os.Signal, 1)
	signal.Notify(system, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		message := fmt.Sprintf("task was cancelled: its supervisor got the signal %q", <-system)
		interrupt(interruption{task.Cancelled, message})
	}()
	go func() {
		for next, err := ticket.Next(); err == nil; next, err = ticket.Next() {
			switch next {
			case queue.Cancel:
				interrupt(interruption{task.Cancelled, "task was cancelled"})
			case queue.Acknowledge:
				wakeUp(s.acknowledged)
			case queue.Message:
				wakeUp(s.message)
			case queue.Answer:
				wakeUp(s.answer)
			default:
				wakeUp(s.queueMoved)
			}
		}
	}()
	return s
}

// awaitSlot returns once the turn may run. It sleeps until it is signalled, unless it is the queue's monitor.
func (r *run) awaitSlot(ctx context.Context) error {
	defer r.orphans.start()
	if err := r.awaitQuota(ctx); err != nil {
		return err
	}
	switch {
	case r.turn().Phase != state.Queued:
		return nil
	case r.turn().Entry.After == "" || r.turn().FollowsOn:
		r.log.Say("queued · waiting for a free slot")
	default:
		r.log.Say("queued · waiting for the tasks that it depends on")
	}
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	becameMonitor := r.store.LockQueueMonitor(waiting)
	var round <-chan time.Time
	for moved := true; !r.orphans.orphaned(); {
		if moved {
			if taken, err := r.trySlot(ctx); taken || err != nil {
				return err
			}
		}
		moved = false
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.signals.queueMoved:
			moved = true
		case <-becameMonitor:
			becameMonitor, round = nil, nextRound()
		case <-round:
			if !r.orphans.orphaned() {
				checkQueue(ctx, r.store)
			}
			round = nextRound()
		}
	}
	return errOrphaned
}

// trySlot takes a slot if the turn may have one.
func (r *run) trySlot(ctx context.Context) (taken bool, err error) {
	if ready, err := r.readyInBatch(ctx); !ready {
		return false, err
	}
	unlock, err := r.store.LockAdmission(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	return r.store.Queue.Begin(r.turn().Entry, r.store.Config.MaxParallel)
}
