package detached

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// endAsLost clears up after a job whose process has died, and records what became of its tasks.
func (j *Job) endAsLost(ctx context.Context) error {
	lock := flock.New(j.file("job.json"), flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 3*time.Millisecond); err != nil {
		return fmt.Errorf("the %s has lost its process, and its files cannot be read: %w", j.Kind, err)
	}
	defer func() { _ = lock.Close() }()
	if j.readResult() { // another reader came first
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	err := proc.Family{Mark: j.ID}.End()
	for _, id := range j.TaskIDs {
		err = errors.Join(err, j.clearUp(ctx, id))
	}
	j.Result = &Result{Status: task.JobLost, After: j.stamps()}
	outcome := j.describeLandings()
	if err != nil {
		outcome = "what it left is unknown, since clearing up failed: " + text.Line(err.Error(), 300)
	}
	j.Result.Problem = task.Refuse(task.RefusedFailed,
		"the %s's process ended without a result (a kill, a reboot or a full disk); %s", j.Kind, outcome)
	_ = j.end(j.Result) // on a full disk, the next reader finds the same
	return nil
}

// clearUp completes or rolls back a task's landing, and ends its check.
func (j *Job) clearUp(ctx context.Context, taskID string) error {
	if j.store.Deleted(taskID) {
		return nil
	}
	t, err := j.store.Get(taskID)
	if err != nil {
		return err
	}
	if t.Repo != nil && j.store.HasIntent(*t.Repo) {
		err = landing.Recover(ctx, j.store, *t.Repo)
	}
	if t.Worktree == nil {
		return err
	}
	limited, stop := context.WithTimeout(ctx, proc.Grace)
	defer stop()
	unlock, lockErr := j.store.LockTask(limited, taskID)
	if lockErr != nil {
		return errors.Join(err, lockErr)
	}
	defer unlock()
	return errors.Join(err, workspace.Of(j.store, t).RemoveCheckWorktree(ctx))
}

// Landed returns the tasks that gained a landing or an undo while an ended job ran.
func (j *Job) Landed() (ids []string) {
	for _, id := range j.TaskIDs {
		if j.Result.After[id].Landings > j.Before[id].Landings {
			ids = append(ids, id)
		}
	}
	return ids
}

// describeLandings says how far a job had come when it was stopped.
func (j *Job) describeLandings() string {
	if j.Kind == task.JobPublish {
		return "publishing again finds out whether its push arrived"
	}
	if len(j.Result.After) < len(j.TaskIDs) {
		return "what it changed is unknown, since a task's record cannot be read"
	}
	if landed := j.Landed(); len(landed) > 0 {
		return "it had gone through, and stays so, for " + text.Some(landed)
	}
	return "it landed nothing and took nothing back"
}
