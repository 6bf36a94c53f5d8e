package supervisor

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// Settle loads a task's true state. If the record says that a turn is going on
// and no supervisor holds its ticket, Settle finishes that turn as lost. It also
// clears up after a merge that was killed.
func Settle(ctx context.Context, s *store.Store, id string) (*store.Record, error) {
	record, err := load(ctx, s, id)
	if err != nil || record.Finished() || s.Queue.Alive(record.Turn().Entry) {
		return record, err
	}
	record, unlock, err := Hold(ctx, s, id)
	if err != nil {
		return nil, err
	}
	unlock()
	return record, nil
}

// Hold is Settle for a caller that will change the task: it keeps the task's lock.
func Hold(ctx context.Context, s *store.Store, id string) (record *store.Record, unlock func(), err error) {
	if unlock, err = s.Lock(ctx, id); err != nil {
		return nil, nil, err
	}
	record, err = load(ctx, s, id)
	if err == nil && !record.Finished() && !s.Queue.Alive(record.Turn().Entry) {
		// The supervisor may have finished between the two looks.
		if record, err = s.Load(id); err == nil && !record.Finished() {
			err = recoverLost(context.WithoutCancel(ctx), s, record)
		}
	}
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return record, unlock, nil
}

func load(ctx context.Context, s *store.Store, id string) (*store.Record, error) {
	record, err := s.Load(id)
	if err != nil || record.Repo == nil || !s.HasIntent(*record.Repo) {
		return record, err
	}
	if err := landing.Recover(ctx, s, *record.Repo); err != nil {
		// Landings and snapshots will fail on it too. Reading and cancelling must not.
		slog.Warn(err.Error())
	}
	return s.Load(id)
}

func recoverLost(ctx context.Context, s *store.Store, record *store.Record) error {
	turn := record.Turn()
	slog.Warn("a supervisor has gone; saving its task's work", "task", record.ID)
	defer func() { _ = s.Queue.Leave(turn.Entry, s.Config.MaxParallel) }()
	if err := turn.Family.End(); err != nil {
		turn.Warnings = append(turn.Warnings, "something that the agent started is still running: "+err.Error())
	}
	r, err := openRun(s, record)
	if err == nil {
		defer r.log.Close()
		if turn.ReadOnlyBy != task.GuardKernel {
			r.steps.writers = 1 // its steps are not known
		}
		err = r.conclude(ctx, backend.Outcome{
			Reason: task.Lost,
			Error:  fmt.Sprintf("the task's supervisor ended without a result (a kill, a reboot or a full disk; see %s)", logFile(s, record.ID)),
		})
	}
	if err != nil {
		return fmt.Errorf("%s has lost its supervisor, and that cannot be recorded yet; its files are left as they are: %w", record.ID, err)
	}
	return nil
}

// Reap frees the places of entries whose supervisors have died.
func Reap(ctx context.Context, s *store.Store, entries []queue.Entry) {
	for _, entry := range entries {
		if s.Queue.Alive(entry) {
			continue
		}
		// Even a task whose record is unreadable must not block the line.
		if _, err := Settle(ctx, s, entry.Task); ctx.Err() == nil {
			slog.Debug("freed a place in the queue", "task", entry.Task, "error", err)
			_ = s.Queue.Leave(entry, s.Config.MaxParallel)
		}
	}
}
