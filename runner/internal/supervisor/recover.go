package supervisor

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// Current returns a task's true state. It first completes or rolls back a merge that was killed in
// the task's repository, and ends as lost a turn whose supervisor has died.
func Current(ctx context.Context, s *store.Store, id string) (*state.Task, error) {
	t, err := getAfterLanding(ctx, s, id)
	if err != nil {
		return t, err
	}
	if followMove(ctx, s, t); !isLost(s, t) {
		return t, nil
	}
	if !s.Queue.Has(t.Turn().Entry) {
		// The turn has just ended, or its entry was deleted, and then perhaps all the rest is about to be.
		if t, err = s.Get(id); err != nil || t.Finished() {
			return t, err
		}
		awaitDeletion(s)
		if s.Deleted(id) {
			return s.Get(id)
		}
	}
	t, unlock, err := Lock(ctx, s, id)
	if err != nil {
		return nil, err
	}
	unlock()
	return t, nil
}

// Lock is Current for a caller that will continue, merge or remove the task: it holds store.LockTask.
func Lock(ctx context.Context, s *store.Store, id string) (_ *state.Task, unlock func(), err error) {
	if unlock, err = s.LockTask(ctx, id); err != nil {
		return nil, nil, err
	}
	t, err := getAndRecover(ctx, s, id)
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return t, unlock, nil
}

// awaitDeletion waits until a second after the queue last changed, in case the state folder is being deleted. Saving a
// turn's work in a state folder that is being deleted would make parts of it again.
func awaitDeletion(s *store.Store) {
	for _, dir := range []string{s.Queue.Dir, s.Config.Home} {
		if info, err := os.Stat(dir); err == nil {
			time.Sleep(min(time.Second, time.Second-time.Since(info.ModTime())))
			return
		}
	}
}

func isLost(s *store.Store, t *state.Task) bool {
	return !t.Finished() && !s.Queue.Alive(t.Turn().Entry)
}

func getAfterLanding(ctx context.Context, s *store.Store, id string) (*state.Task, error) {
	t, err := s.Get(id)
	if err != nil || t.Repo == nil || !s.HasIntent(*t.Repo) {
		return t, err
	}
	if err := landing.Recover(ctx, s, *t.Repo); err != nil {
		slog.Warn(err.Error()) // landings and snapshots will fail on it, but reading and cancelling must not
	}
	return s.Get(id)
}

func getAndRecover(ctx context.Context, s *store.Store, id string) (*state.Task, error) {
	t, err := getAfterLanding(ctx, s, id)
	if err != nil || !isLost(s, t) {
		return t, err
	}
	// The supervisor may have ended the turn between the read and the look at its lock.
	if t, err = s.Get(id); err != nil || t.Finished() {
		return t, err
	}
	if err := endAsLost(context.WithoutCancel(ctx), s, t); err != nil {
		return nil, fmt.Errorf("%s has lost its supervisor, and that cannot be recorded yet; "+
			"its files are left as they are: %w", id, err)
	}
	return s.Get(id)
}

func endAsLost(ctx context.Context, s *store.Store, t *state.Task) error {
	turn := t.Turn()
	slog.Warn("a supervisor has gone; saving its task's work", "task", t.ID)
	defer func() { _ = s.Queue.Leave(turn.Entry, s.Config.MaxParallel) }()
	outcome := backend.Outcome{Reason: task.Lost, Error: fmt.Sprintf("the task's supervisor ended without a result "+
		"(a kill, a reboot, a full disk or a move of the state folder; see %s)", logFile(s, t.ID))}
	if s.Queue.Has(turn.Entry) && turn.Family.Supervised(t.ID) {
		// The supervisor holds another file than this entry, and the agent is not this state folder's to end.
		outcome.Error = "the state folder was copied during this turn, which goes on only in the original"
	} else if err := turn.Family.End(); err != nil {
		outcome.Warnings = []string{stillRunning + err.Error()}
	}
	r := newRun(s, t)
	r.recovered = true
	defer r.log.Close()
	r.stepsUnknown()
	return r.end(ctx, outcome)
}

const stillRunning = "something that the agent started is still running: "

// FreeDeadEntries takes out of the queue those of the entries whose supervisors have died.
func FreeDeadEntries(ctx context.Context, s *store.Store, entries []queue.Entry) {
	for _, entry := range entries {
		if s.Queue.Alive(entry) {
			continue
		}
		// Even a task whose record is unreadable must not block the queue.
		if _, err := Current(ctx, s, entry.Task); ctx.Err() == nil {
			slog.Debug("freed a place in the queue", "task", entry.Task, "error", err)
			_ = s.Queue.Leave(entry, s.Config.MaxParallel)
		}
	}
}
