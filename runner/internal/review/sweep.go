package review

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// keepDiscarded is the least time that discarded work can be restored.
const keepDiscarded = 30 * 24 * time.Hour

// Sweep deletes the tasks that nothing has touched for the retention time. It
// never deletes one that is running or has pending work, nor one in doubt.
func (r *Reviewer) Sweep(ctx context.Context) error {
	retention := r.Store.Config.Retention
	r.Store.SweepScratch()
	if retention == 0 {
		return nil
	}
	ids, err := r.Store.IDs()
	if err != nil {
		return err
	}
	swept := 0
	for _, id := range ids {
		if saved, err := r.Store.LastSaved(id); err != nil || time.Since(saved) < retention || ctx.Err() != nil {
			continue
		}
		if deleted, err := r.expire(ctx, id); err != nil {
			slog.Info("an old task is kept", "task", id, "error", err)
		} else if deleted {
			swept++
		}
	}
	r.sweepStrays(retention)
	if swept == 0 {
		return nil
	}
	slog.Info("swept old tasks", "count", swept)
	return r.compactIndex(ctx)
}

func (r *Reviewer) compactIndex(ctx context.Context) error {
	unlock, err := r.Store.LockAdmission(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return r.Store.CompactIndex()
}

func (r *Reviewer) expire(ctx context.Context, id string) (deleted bool, err error) {
	if record, err := r.Store.Load(id); err != nil || !r.expired(record) {
		return false, err
	}
	record, unlock, err := supervisor.Hold(ctx, r.Store, id)
	if err != nil {
		return false, err
	}
	defer unlock()
	if !r.expired(record) {
		return false, nil
	}
	return r.delete(ctx, record)
}

// delete removes every trace of a task whose lock is held, unless it has new work.
func (r *Reviewer) delete(ctx context.Context, record *store.Record) (deleted bool, err error) {
	if gone, err := r.release(context.WithoutCancel(ctx), record); !gone {
		return false, err
	}
	return true, r.Store.Delete(record)
}

func (r *Reviewer) expired(record *store.Record) bool {
	saved, err := r.Store.LastSaved(record.ID)
	keep := r.retention(record)
	return err == nil && keep > 0 && time.Since(saved) >= keep
}

// retention is how long a task is kept after its last change; 0 is for ever.
func (r *Reviewer) retention(record *store.Record) time.Duration {
	switch keep := r.Store.Config.Retention; {
	case keep <= 0 || !record.Finished() || record.Review == task.Pending:
		return 0
	case record.Review == task.Discarded:
		return max(keep, keepDiscarded)
	default:
		return keep
	}
}

// release gives up a task's worktree and refs, unless somebody has edited there.
func (r *Reviewer) release(ctx context.Context, record *store.Record) (gone bool, err error) {
	if record.Repo == nil {
		return true, nil
	}
	space := workspace.Of(r.Store, record)
	if wt := record.Worktree; wt != nil && exists(wt.Path) {
		if wt.Ready && !space.Present() {
			return false, errors.New("its worktree is damaged, so what it holds is unknown")
		}
		if _, err := space.Capture(ctx); err != nil || record.Review == task.Pending {
			return false, errors.Join(err, r.Store.Save(record))
		}
	}
	if !exists(record.Repo.CommonDir) {
		return true, nil
	}
	if record.Worktree != nil {
		if _, err := space.Remove(ctx); err != nil {
			return false, err
		}
		if err := space.ClearBench(ctx); err != nil {
			return false, err
		}
	}
	err = space.Unpin(ctx, record.Review == task.Merged && !stillLanded(ctx, record))
	return err == nil, err
}

// sweepStrays deletes old transcripts that have no record, such as those of the
// server that used AGY_MCP_STATE_DIR before.
func (r *Reviewer) sweepStrays(retention time.Duration) {
	dir := r.Store.Config.Transcripts
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		id, isTranscript := store.TranscriptID(entry.Name())
		if !isTranscript || exists(r.Store.Dir(id)) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) >= retention {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
