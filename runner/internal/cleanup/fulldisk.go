package cleanup

import (
	"context"
	"log/slog"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// makeRoom deletes what takes no write to delete, and reports whether the disk was still full once the trash had gone.
// If it was, makeRoom also deletes the reserve, and the folders in worktrees that can be built again.
func (c Cleaner) makeRoom(ctx context.Context, entries []*task.Collected) (full bool) {
	c.Store.SweepScratch()
	if !worktree.DiskIsFull(c.Store.Config.Home) {
		return false
	}
	for _, entry := range entries {
		if ctx.Err() != nil {
			break
		}
		if err := c.dropRebuildable(ctx, entry); err != nil {
			slog.Info("a worktree keeps its build folders for now", "task", entry.TaskID, "error", err)
		}
	}
	worktree.ReleaseReserve(c.Store.Config.Home)
	return true
}

func (c Cleaner) dropRebuildable(ctx context.Context, entry *task.Collected) error {
	if t, err := c.Store.Get(entry.TaskID); err != nil || !t.Finished() || !c.Store.Config.Permits(t.Cwd) {
		return err
	}
	t, unlock, err := c.lockIfIdle(ctx, entry.TaskID)
	if err != nil {
		return err
	}
	defer unlock()
	dropped, size, err := workspace.Of(c.Store, t).DropRebuildable(ctx)
	if len(dropped) > 0 {
		entry.Bytes, entry.FreedBytes = size, size
		entry.Notes = append(entry.Notes, "deleted first, since they can be built again: "+text.Some(dropped))
	}
	return err
}
