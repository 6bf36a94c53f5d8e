package runner

import (
	"cmp"
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree/pool"
)

// Warm fills a repository's pool of spare worktrees, ahead of a batch.
func (r *Runner) Warm(ctx context.Context, req task.WarmRequest) (*task.Pool, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	if r.config.PoolSize == 0 {
		return nil, fmt.Errorf("the pool is off: %s has pool_size = 0", r.config.Path)
	}
	p, err := project.At(ctx, r.finder.Store, req.Cwd)
	if err != nil {
		return nil, err
	}
	repoPool, wanted := r.finder.Store.Pool(p.Checkout), cmp.Or(req.Count, r.config.PoolSize)
	defer pool.EmptyTrash(repoPool.Repo.StateDir)
	if err := r.finder.Store.Init(); err != nil {
		return nil, err
	}
	ready, err := repoPool.Warm(ctx, wanted)
	if err != nil {
		return nil, err
	}
	if ready < wanted {
		return nil, fmt.Errorf("only %d of %d fit in pool_max_mb (%d)", ready, wanted, r.config.PoolMaxMB)
	}
	spares, bytes := repoPool.Usage()
	return &task.Pool{Repository: repoPool.Repo.CommonDir, Spares: spares, Bytes: bytes}, nil
}
