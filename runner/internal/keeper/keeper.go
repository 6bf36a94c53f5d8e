// Package keeper tends a repository's pool and empties the trash, in a process of
// low priority that ends when the work is done.
package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/worktree"
)

// Wake starts a keeper if the pool needs one. Without it, tasks are only slower.
func Wake(pool worktree.Pool) {
	if !pool.NeedsTending() {
		return
	}
	pid, err := proc.StartHelper(worktree.Environ(), proc.KeeperCommand, pool.Repo.StateDir, string(text.JSON(pool)))
	if err != nil {
		slog.Warn("cannot tend the pool of worktrees", "error", err)
		return
	}
	proc.Demote(pid)
}

// Main is the keeper's process. args are those after KeeperCommand.
func Main(args []string) error {
	var pool worktree.Pool
	if len(args) != 2 || json.Unmarshal([]byte(args[1]), &pool) != nil {
		return errors.New("no pool to tend")
	}
	pool.Repo.StateDir = args[0]
	return pool.Tend(context.Background())
}
