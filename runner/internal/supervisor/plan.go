package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// followPlan decides whether a batch's task may start, and puts what it depends on into
// its base. It returns their reports.
func (r *run) followPlan(ctx context.Context) (reports string, err error) {
	members, err := batch.Load(r.store, r.record.Batch.ID)
	if err != nil {
		return "", err
	}
	needed, err := members.Needed(r.record)
	if failed := members.Failure(); err == nil && failed != nil && r.record.Batch.StopOnError && len(r.record.Turns) == 1 {
		err = fmt.Errorf("%s failed, and the batch has stop_on_error", failed.Label())
	}
	if err != nil {
		return "", interruption{task.Skipped, "not started: " + err.Error()}
	}
	culprit, conflicts, err := r.space.BuildOn(ctx, needed)
	if len(conflicts) > 0 {
		return "", interruption{task.DependencyConflict, fmt.Sprintf("not started: %s conflicts with the other tasks that this one depends on, in %s", culprit.Label(), text.Some(conflicts))}
	}
	const room = 24_000
	for _, other := range needed {
		if result := other.Decisive().Result; slices.Contains(r.record.Batch.DependsOn, other.ID) {
			reports += fmt.Sprintf("\n\nYour files have the work of %s, which changed %s. Its report:\n<report>\n%s\n</report>",
				other.Label(), text.JSON(text.Fit(result.FilesTouched, 500)), text.Tail(result.Response, room/len(needed)))
		}
	}
	return reports, err
}

// measure gives an attempt the size of its diff, to compare it by.
func (r *run) measure(ctx context.Context) {
	if b := r.record.Batch; b == nil || b.AttemptOf == "" || r.turn.After.Tree == "" {
		return
	}
	changes, err := r.record.Repo.Diff(ctx, r.record.Worktree.Pending.Tree, r.turn.After.Tree, nil)
	if err != nil {
		return
	}
	r.turn.DiffLines = new(int)
	for _, c := range changes {
		*r.turn.DiffLines += c.Added + c.Deleted
	}
}
