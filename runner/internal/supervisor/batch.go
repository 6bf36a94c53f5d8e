package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A batchStart is what was decided about a batch's task while it was queued.
type batchStart struct {
	// needed has the tasks that it starts from, as they were then.
	needed batch.Members
	// unlock is set if it is skipped. It frees the task's lock.
	unlock func()
}

// readyInBatch reports whether the turn's batch lets it take a slot. If it never will, the error skips the turn.
func (r *run) readyInBatch(ctx context.Context) (ready bool, err error) {
	t, entry, parallel := r.task(), r.turn().Entry, r.store.Config.MaxParallel
	if t.Batch == nil || t.Turn().RestartedBy == "" && !t.AwaitsDependencies() && !batch.StopsOnError(t) {
		return true, nil
	}
	for {
		admitted, err := r.store.Queue.Admitted(parallel)
		hasRoom := slices.Contains(admitted, entry)
		if err != nil || !hasRoom && !slices.ContainsFunc(t.Batch.DependsOn, r.hasFailed) {
			return false, err
		}
		outlook, err := r.outlook(ctx)
		if err != nil || !hasRoom {
			return false, err
		}
		if outlook.Awaited == "" {
			r.inBatch.needed = outlook.Needed
			return true, nil
		}
		awaited, err := Current(ctx, r.store, outlook.Awaited)
		if err != nil {
			return false, err
		}
		if !awaited.Finished() { // the awaited task has a new turn, which may need this task's slot
			return false, r.store.Queue.Hold(entry, awaited.ID, parallel)
		}
	}
}

func (r *run) hasFailed(id string) bool {
	other, err := r.store.Get(id)
	return err != nil || other.Finished() && !batch.Succeeded(other)
}

// outlook decides on a skip under the task's lock, and holds the lock until the turn has ended. Whoever mends a
// dependency takes the same lock, so no task is skipped for a failure that is being mended.
func (r *run) outlook(ctx context.Context) (batch.Outlook, error) {
	outlook, err := r.readOutlook()
	if err == nil {
		return outlook, nil
	}
	unlock, err := r.store.LockTask(ctx, r.task().ID)
	if err != nil {
		return outlook, err
	}
	if outlook, err = r.readOutlook(); err != nil {
		r.inBatch.unlock = unlock
		return outlook, err
	}
	unlock()
	return outlook, nil
}

func (r *run) readOutlook() (batch.Outlook, error) {
	members, err := batch.Load(r.store, r.task().Batch.ID)
	if err != nil {
		return batch.Outlook{}, err
	}
	outlook, err := members.Outlook(r.task())
	if err != nil {
		return outlook, interruption{task.Skipped, "not started: " + err.Error()}
	}
	return outlook, nil
}

// tellBatch is for the end of a turn. It frees the lock that a skip holds. If the task has failed, it wakes the queued
// tasks that depend on it, which need no slot to be skipped.
func (r *run) tellBatch() {
	if r.inBatch.unlock != nil {
		r.inBatch.unlock()
	}
	t := r.task()
	if t.Batch == nil || !t.Finished() || batch.Succeeded(t) {
		return
	}
	members, _ := batch.Load(r.store, t.Batch.ID) // without a signal they find out when they get a slot
	for _, other := range members {
		if other.Turn().Phase == state.Queued && slices.Contains(other.Batch.DependsOn, t.ID) {
			r.store.Queue.Send(other.Turn().Entry, queue.Moved)
		}
	}
}

// takeInDependencies puts the work that a batch's task depends on into its base, and tells the agent of that work.
func (r *run) takeInDependencies(ctx context.Context) error {
	t, needed := r.task(), r.inBatch.needed
	if err := r.space.BuildOn(ctx, needed); task.HasCode(err, task.RefusedConflict) {
		return interruption{task.DependencyConflict, "not started: " + err.Error()}
	} else if err != nil {
		return err
	}
	const room = 24_000
	for _, other := range needed {
		if result := other.LastEditTurn().Result; slices.Contains(t.Batch.DependsOn, other.ID) {
			r.briefing += fmt.Sprintf(
				"\n\nYour files have the work of %s, which changed %s. Its report:\n<report>\n%s\n</report>",
				other.Label(), text.JSON(text.Fit(result.FilesTouched, 500)), text.Tail(result.Response, room/len(needed)))
		}
	}
	return nil
}

// countDiffLines returns the size of an attempt's work, to compare it by; nil for any other task.
func (r *run) countDiffLines(ctx context.Context) *int {
	t := r.task()
	if t.Batch == nil || t.Batch.AttemptOf == "" || t.Turn().After.Tree == "" {
		return nil
	}
	changes, err := t.Repo.Diff(ctx, t.Worktree.PendingBase.Tree, t.Turn().After.Tree, nil)
	if err != nil {
		return nil
	}
	lines := 0
	for _, c := range changes {
		lines += c.Added + c.Deleted
	}
	return &lines
}
