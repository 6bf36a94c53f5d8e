// Package poolworker refills a repository's pool of worktrees and empties the trash, in a process of low priority
// that ends when the work is done. Of runner, it imports only proc and text.
package poolworker

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/mkdir"
	"github.com/coppice/coppice/worktree/pool"
)

// Wake starts a worker if the pool needs one. If that fails, tasks are only slower.
func Wake(spares pool.Pool) {
	if !spares.NeedsMaintenance() {
		return
	}
	pid, err := proc.StartHelper(worktree.Environ(), proc.PoolWorkerCommand,
		spares.Repo.StateDir, string(text.JSON(spares)))
	if err != nil {
		slog.Warn("cannot refill the pool of worktrees", "error", err)
		return
	}
	proc.LowerPriority(pid)
}

// Main runs the worker. args are the state folder and the pool as JSON.
func Main(args []string) error {
	var spares pool.Pool
	if len(args) != 2 || json.Unmarshal([]byte(args[1]), &spares) != nil {
		return errors.New("expected a state folder and a pool")
	}
	spares.Repo.StateDir = args[0]
	mkdir.Never(args[0])
	return spares.Maintain(context.Background())
}
