package supervisor

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
)

// followMove joins the worktree that a task works in to its repository again, if the state folder has moved. That is
// the task's own, or the one that it was started in.
func followMove(ctx context.Context, s *store.Store, t *state.Task) {
	if t.Repo != nil && s.IsWorktree(t.Repo.Root) {
		if host, err := s.Get(filepath.Base(t.Repo.Root)); err == nil {
			followMove(ctx, s, host)
		}
	}
	space := workspace.Of(s, t)
	if !t.Finished() || !space.Moved() {
		return
	}
	// Whoever holds the lock for longer will mend the folder too.
	brief, stop := context.WithTimeout(ctx, time.Second)
	defer stop()
	unlock, err := s.LockTask(brief, t.ID)
	if err != nil {
		return
	}
	defer unlock()
	if err = space.Reload(); err == nil {
		err = space.FollowMove(context.WithoutCancel(ctx))
	}
	if err != nil {
		slog.Warn("cannot link a worktree that has moved to its repository", "task", t.ID, "error", err)
	}
}
