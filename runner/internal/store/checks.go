package store

import (
	"context"
	"os"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/worktree"
)

func (s *Store) checksName(repo worktree.Repo) string { return digest(repo.CommonDir) + ".checks" }

// NoteCheck notes that a merge's check is running in repo, and waits for nothing. end reports whether
// another ran at the same time.
func (s *Store) NoteCheck(repo worktree.Repo) (end func() (overlapped bool)) {
	// The lock shows the checks that began earlier, and the file's length those that begin later.
	file := s.path("locks", s.checksName(repo))
	lock, begun := flock.New(file), length(file)
	first, _ := lock.TryLock()
	_ = lock.Unlock()
	_, _ = lock.TryRLock()
	writeByte(file, os.O_APPEND)
	return func() bool {
		_ = lock.Close()
		return !first || length(file) != begun+1
	}
}

// LockChecks waits until no check is running in repo, and keeps out others that call it.
func (s *Store) LockChecks(ctx context.Context, repo worktree.Repo) (unlock func(), err error) {
	return s.lock(ctx, s.checksName(repo))
}
