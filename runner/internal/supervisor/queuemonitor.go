package supervisor

import (
	"context"
	"time"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/store"
)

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
