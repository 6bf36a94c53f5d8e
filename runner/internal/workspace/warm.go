package workspace

import (
	"cmp"
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree/pool"
)

// Warm fills a repository's pool of spare worktrees, ahead of a batch.
func Warm(ctx context.Context, s *store.Store, req task.WarmRequest) (*task.Pool, error) {
	if s.Config.PoolSize == 0 {
		return nil, fmt.Errorf("the pool is off: %s has pool_size = 0", s.Config.Path)
	}
	p, err := project.At(ctx, s, req.Cwd)
	if err != nil {
		return nil, err
	}
	repoPool, wanted := s.Pool(p.Checkout), cmp.Or(req.Count, s.Config.PoolSize)
	defer pool.EmptyTrash(repoPool.Repo.StateDir)
	if err := s.Init(); err != nil {
		return nil, err
	}
	ready, err := repoPool.Warm(ctx, wanted)
	if err != nil {
		return nil, err
	}
	if ready < wanted {
		return nil, fmt.Errorf("only %d of %d fit in pool_max_mb (%d)", ready, wanted, s.Config.PoolMaxMB)
	}
	spares, bytes := repoPool.Usage()
	return &task.Pool{Repository: repoPool.Repo.CommonDir, Spares: spares, Bytes: bytes}, nil
}
