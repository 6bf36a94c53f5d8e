// Package poolworker tends a repository's pool and empties the trash, in a process of
// low priority that ends when the work is done.
package poolworker

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/pool"
)

// Wake starts a keeper if the pool needs one. Without it, tasks are only slower.
func Wake(spares pool.Pool) {
	if !spares.NeedsMaintenance() {
		return
	}
	pid, err := proc.StartHelper(worktree.Environ(), proc.KeeperCommand, spares.Repo.StateDir, string(text.JSON(spares)))
	if err != nil {
		slog.Warn("cannot tend the pool of worktrees", "error", err)
		return
	}
	proc.Demote(pid)
}

// Main is the keeper's process. args are those after KeeperCommand.
func Main(args []string) error {
	var spares pool.Pool
	if len(args) != 2 || json.Unmarshal([]byte(args[1]), &spares) != nil {
		return errors.New("no pool to tend")
	}
	spares.Repo.StateDir = args[0]
	return spares.Maintain(context.Background())
}
