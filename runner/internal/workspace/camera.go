package workspace

import (
	"context"
	"sync"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A Camera shares one snapshot of a checkout among the starts that arrive together.
// A start never gets one that began before it asked, which could lack its last edit.
type Camera struct {
	// shooting is held while a snapshot is taken; next are those who wait for theirs.
	shooting sync.Mutex
	mu       sync.Mutex
	next     map[string]*shot
}

type shot struct {
	once  sync.Once
	files *snapshot.Files
	err   error
}

// Files returns a snapshot that is closed already: only its lists and tree are of use.
func (c *Camera) Files(ctx context.Context, s *store.Store, repo worktree.Repo) (*snapshot.Files, error) {
	c.mu.Lock()
	if c.next == nil {
		c.next = map[string]*shot{}
	}
	if c.next[repo.Root] == nil {
		c.next[repo.Root] = &shot{}
	}
	mine := c.next[repo.Root]
	c.mu.Unlock()

	mine.once.Do(func() {
		c.shooting.Lock()
		defer c.shooting.Unlock()
		c.mu.Lock()
		delete(c.next, repo.Root)
		c.mu.Unlock()
		// One caller's cancel must not fail the others.
		if mine.files, mine.err = checkoutFiles(context.WithoutCancel(ctx), s, repo); mine.err == nil {
			mine.files.Close()
		}
	})
	return mine.files, mine.err
}

// checkoutFiles snapshots one of the user's checkouts, but not while work is landing.
func checkoutFiles(ctx context.Context, s *store.Store, repo worktree.Repo) (*snapshot.Files, error) {
	unlock, err := landing.LockToRead(ctx, s, repo)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return snapshot.ReadFiles(ctx, repo)
}
