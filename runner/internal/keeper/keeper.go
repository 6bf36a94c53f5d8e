// Package keeper tends a repository's pool and empties the trash, in a process of
// low priority that ends when the work is done.
package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"os/exec"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/worktree"
)

// Wake starts a keeper if the pool needs one. Without it, tasks are only slower.
func Wake(pool worktree.Pool) {
	if !pool.NeedsTending() {
		return
	}
	program, err := os.Executable()
	cmd := exec.Command(program, proc.KeeperCommand, pool.Repo.StateDir, string(text.JSON(pool))) //nolint:noctx // it outlives every context
	cmd.Dir, cmd.SysProcAttr = string(os.PathSeparator), proc.NewSession()
	cmd.Env = append(worktree.Environ(), proc.MarkVariable+"=")
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		slog.Warn("cannot tend the pool of worktrees", "error", err)
		return
	}
	proc.Demote(cmd.Process.Pid)
	go func() { _ = cmd.Wait() }()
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
