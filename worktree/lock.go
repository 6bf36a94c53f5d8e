package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/mkdir"
)

// LockToRead keeps out LockToWrite, so that a snapshot does not see half of a landing. Any number of processes can
// hold it at once.
func (r Repo) LockToRead(ctx context.Context) (unlock func(), err error) {
	return r.lock(ctx, "files", (*flock.Flock).TryRLockContext)
}

// LockToWrite is held while a landing changes the user's files or branches.
func (r Repo) LockToWrite(ctx context.Context) (unlock func(), err error) {
	unlock, err = r.lock(ctx, "files", (*flock.Flock).TryLockContext)
	for _, checkout := range append(r.Checkouts(), r) {
		// No task may take a look from before the landing as its baseline.
		_ = os.Chtimes(checkout.ManifestFile(), time.Time{}, time.Now().Add(-time.Hour))
	}
	return unlock, err
}

// LockEntries guards git's list of worktrees: git fails at random when one process reads an entry that another is
// still writing.
func (r Repo) LockEntries(ctx context.Context) (unlock func(), err error) {
	return r.lock(ctx, "entries", (*flock.Flock).TryLockContext)
}

// LockPool is held while the repository's spare worktrees are made or cleaned.
func (r Repo) LockPool(ctx context.Context) (unlock func(), err error) {
	return r.lock(ctx, "pool", (*flock.Flock).TryLockContext)
}

type lockMode func(*flock.Flock, context.Context, time.Duration) (bool, error)

func (r Repo) lock(ctx context.Context, purpose string, acquire lockMode) (func(), error) {
	return lockFile(ctx, filepath.Join(r.StateDir, "locks", disk.Digest(r.CommonDir)+"."+purpose), acquire)
}

func lockFile(ctx context.Context, file string, acquire lockMode) (func(), error) {
	if err := mkdir.All(filepath.Dir(file), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(file)
	if _, err := acquire(lock, ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock the repository: %w", err)
	}
	return func() { _ = lock.Close() }, nil
}
