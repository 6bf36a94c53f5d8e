package workspace

import (
	"context"
	"sync"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A SnapshotGroup shares one snapshot of a checkout among the starts that arrive together. A start
// never gets one that began before it asked, which could lack its last edit.
type SnapshotGroup struct {
	// taking is held while a snapshot is taken.
	taking sync.Mutex
	mu     sync.Mutex
	// next has, for each checkout, the snapshot that callers wait for and that has not begun.
	next map[string]func(context.Context) (*snapshot.Files, error)
}

// Files returns a snapshot that is closed already: only its lists and its tree are of use.
func (g *SnapshotGroup) Files(ctx context.Context, s *store.Store, repo worktree.Repo) (*snapshot.Files, error) {
	g.mu.Lock()
	if g.next == nil {
		g.next = map[string]func(context.Context) (*snapshot.Files, error){}
	}
	if g.next[repo.Root] == nil {
		g.next[repo.Root] = share(func(ctx context.Context) (*snapshot.Files, error) { return g.take(ctx, s, repo) })
	}
	shared := g.next[repo.Root]
	g.mu.Unlock()
	return shared(ctx)
}

func (g *SnapshotGroup) take(ctx context.Context, s *store.Store, repo worktree.Repo) (*snapshot.Files, error) {
	g.taking.Lock()
	defer g.taking.Unlock()
	g.mu.Lock()
	delete(g.next, repo.Root)
	g.mu.Unlock()
	files, err := readCheckout(ctx, s, repo)
	if err != nil {
		return nil, err
	}
	files.Close()
	return files, nil
}

// readCheckout snapshots one of the user's checkouts, but not while work is landing.
func readCheckout(ctx context.Context, s *store.Store, repo worktree.Repo) (*snapshot.Files, error) {
	unlock, err := landing.LockToRead(ctx, s, repo)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return snapshot.Look(ctx, repo)
}
