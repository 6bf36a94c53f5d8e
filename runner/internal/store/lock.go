package store

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// Lock gives one process at a time the right to change a finished task.
func (s *Store) Lock(ctx context.Context, id string) (unlock func(), err error) {
	if err := os.MkdirAll(s.path("locks"), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(s.path("locks", id))
	if _, err := lock.TryLockContext(ctx, 3*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", id, err)
	}
	return func() { _ = lock.Close() }, nil
}

// LockAdmission guards the queue's order, the index and the names. Take it after
// a task's lock, never before.
func (s *Store) LockAdmission(ctx context.Context) (unlock func(), err error) {
	return s.Lock(ctx, "admission")
}
