package cleanup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// keepDiscarded is the least time for which discarded work can be restored.
const keepDiscarded = 30 * 24 * time.Hour

// expiry is when a task may be deleted if nothing changes it; the zero time for never.
func (c Cleaner) expiry(t *state.Task) time.Time {
	saved, err := c.Store.LastSaved(t.ID)
	switch keep := c.Store.Config.Retention; {
	case err != nil || keep <= 0 || !t.MayExpire():
		return time.Time{}
	case t.Review() == task.Discarded, t.GivenUp() && t.Worktree.HoldsCommitsOutsideDiff():
		return saved.Add(max(keep, keepDiscarded))
	default:
		return saved.Add(keep)
	}
}

func (c Cleaner) expired(t *state.Task) bool {
	at := c.expiry(t)
	return !at.IsZero() && !at.After(time.Now())
}

// Sweep deletes the tasks that have expired, what only they needed of the archives, and old scratch files.
func (c Cleaner) Sweep(ctx context.Context) error {
	c.Store.SweepScratch()
	swept, err := c.sweepTasks(ctx)
	c.tidyArchives(ctx)
	if swept > 0 {
		slog.Info("swept old tasks", "count", swept)
	}
	return err
}

func (c Cleaner) sweepTasks(ctx context.Context) (swept int, err error) {
	retention := c.Store.Config.Retention
	if retention == 0 {
		return 0, nil
	}
	ids, err := c.Store.IDs()
	if err != nil {
		return 0, err
	}
	for _, id := range ids {
		if saved, err := c.Store.LastSaved(id); err != nil || time.Since(saved) < retention || ctx.Err() != nil {
			continue
		}
		if deleted, err := c.deleteIfExpired(ctx, id); err != nil {
			slog.Info("an old task is kept", "task", id, "error", err)
		} else if deleted {
			swept++
		}
	}
	c.sweepStrayTranscripts(retention)
	if swept == 0 {
		return 0, nil
	}
	return swept, c.Store.CompactIndex(ctx)
}

func (c Cleaner) deleteIfExpired(ctx context.Context, id string) (deleted bool, err error) {
	if t, err := c.Store.Get(id); err != nil || !c.expired(t) {
		return false, err
	}
	t, unlock, err := c.lockIfIdle(ctx, id)
	if err != nil {
		return false, err
	}
	defer unlock()
	if !c.expired(t) {
		return false, nil
	}
	return c.delete(ctx, workspace.Of(c.Store, t))
}

// delete removes every trace of an expired task whose lock is held, unless its folder turns out to have work.
// The ref to its work stays if that is the last copy of something that it landed.
func (c Cleaner) delete(ctx context.Context, space workspace.Workspace) (deleted bool, err error) {
	t := space.Task()
	if err := checkDeletable(space); err != nil {
		return false, err
	}
	if space.Present() {
		if _, err := space.Capture(ctx); err != nil || !space.Task().MayExpire() {
			return false, err
		}
	}
	if t.Repo != nil && workspace.MayExist(t.Repo.CommonDir) {
		if t.Worktree != nil {
			// Only the removal finds edits to included files, and stray files.
			if err := space.RemoveQuietly(ctx); err != nil || !space.Task().MayExpire() {
				return false, err
			}
			if err := space.CheckNoStrays(); err != nil {
				return false, err
			}
			if err := space.RemoveCheckWorktree(ctx); err != nil {
				return false, err
			}
		}
		ctx = context.WithoutCancel(ctx)
		if err := space.Unpin(ctx, hasDroppedLanding(ctx, t)); err != nil {
			return false, err
		}
	}
	return true, c.Store.Delete(t)
}

// wouldDelete is the dry run of delete.
func wouldDelete(ctx context.Context, space workspace.Workspace) (bool, error) {
	if err := checkDeletable(space); err != nil || !space.Present() {
		return err == nil, err
	}
	found, err := space.Peek(ctx)
	if err != nil {
		return false, err
	}
	plan, err := space.PlanKeep(ctx, found)
	wt := space.Task().Worktree
	return found.Tree == wt.Work.Tree && len(found.ReadErrors)+len(wt.AmongIncluded(plan.Names)) == 0, err
}

// checkDeletable fails if an expired task may hold the only copy of something.
func checkDeletable(space workspace.Workspace) error {
	t := space.Task()
	wt := t.Worktree
	if wt == nil {
		return nil
	}
	onDisk := workspace.MayExist(wt.Path)
	if !workspace.MayExist(t.Repo.CommonDir) && (onDisk || len(wt.ActiveLandings()) > 0 && !t.GivenUp()) {
		return fmt.Errorf("its repository is no longer at %s, so this may be the only copy of its work", t.Repo.CommonDir)
	}
	if onDisk && wt.Folder.Made() && !space.Present() {
		return errors.New("its worktree is damaged, so what it holds is unknown")
	}
	return space.CheckNoStrays()
}

// sweepStrayTranscripts deletes old transcripts that have no record, such as those of the server
// that used AGY_MCP_STATE_DIR before.
func (c Cleaner) sweepStrayTranscripts(retention time.Duration) {
	dir := c.Store.Config.Transcripts
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		id, isTranscript := store.TranscriptID(entry.Name())
		if !isTranscript || workspace.MayExist(c.Store.Dir(id)) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) >= retention {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
