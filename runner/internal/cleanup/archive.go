package cleanup

import (
	"context"
	"log/slog"

	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/worktree"
)

// tidyArchives moves the work of the first release's tasks into the archives, and frees the objects there that no
// task needs any more. What fails is tried again the next time.
func (c Cleaner) tidyArchives(ctx context.Context) {
	ids, _ := c.Store.IDs()
	for _, id := range ids {
		if ctx.Err() != nil {
			return
		}
		if err := c.upgrade(ctx, id); err != nil && ctx.Err() == nil {
			slog.Info("a task stays in its old format", "task", id, "error", err)
		}
	}
	for _, archive := range worktree.Archives(c.Store.Config.Home) {
		err := archive.Prune(ctx, func(id string) bool { return workspace.MayExist(c.Store.Dir(id)) })
		if err != nil && ctx.Err() == nil {
			slog.Info("an archive is not pruned", "archive", archive, "error", err)
		}
	}
}

func (c Cleaner) upgrade(ctx context.Context, id string) error {
	if t, err := c.Store.Get(id); err != nil || !t.FirstFormat || !t.Finished() {
		return err
	}
	t, unlock, err := c.lockIfIdle(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	return workspace.Of(c.Store, t).Upgrade(ctx)
}
