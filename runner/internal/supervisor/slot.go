package supervisor

import (
	"context"
	"time"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
)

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

// A killed supervisor and a deleted file send no signal. So one queued supervisor at a time is the queue's
// monitor, and polls for all the others, which sleep until it has gone.

// nextRound fires at the next whole second, so that a round is not delayed when another monitor takes over.
func nextRound() <-chan time.Time {
	return time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

// checkQueue is one round of the monitor.
func checkQueue(ctx context.Context, s *store.Store) {
	// Whoever freed a slot may have been killed before it woke anyone, or have had a lower max_parallel.
	entries, _ := s.Queue.Wake(s.Config.MaxParallel)
	FreeDeadEntries(ctx, s, entries)
	for _, entry := range entries {
		if s.Deleted(entry.Task) {
			s.Queue.Send(entry, queue.Moved)
		}
	}
}
