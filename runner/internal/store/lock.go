package store

import (
	"context"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/worktree/mkdir"
)

// Locks are taken in this order: a publication, then a task, then admission or the repository's checks, then the
// repository's files, then its worktree entries, and last a task's record.

// LockTask gives one process at a time the right to continue, merge or remove a finished task. It
// may be held across the user's programs, since the work of other tasks never needs it.
func (s *Store) LockTask(ctx context.Context, id string) (unlock func(), err error) {
	return s.lock(ctx, id)
}

func (s *Store) lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := mkdir.All(s.path("locks"), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(s.path("locks", name))
	if _, err := lock.TryLockContext(ctx, 3*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", name, err)
	}
	return func() { _ = lock.Close() }, nil
}

const admissionLock = "admission"

// LockAdmission guards the queue's order, the index and the names.
func (s *Store) LockAdmission(ctx context.Context) (unlock func(), err error) {
	return s.lock(ctx, admissionLock)
}

// LockQueueMonitor returns a channel that is closed once this process is the one that polls the queue for all
// with the same max_parallel. It stays that until ctx ends. The wait is in the kernel, and costs nothing.
func (s *Store) LockQueueMonitor(ctx context.Context) <-chan struct{} {
	locked := make(chan struct{})
	go func() {
		lock := flock.New(s.path("locks", fmt.Sprint("queue-monitor-", s.Config.MaxParallel)))
		_ = lock.Lock() // without the lock there are only more monitors
		close(locked)
		<-ctx.Done()
		_ = lock.Close()
	}()
	return locked
}
