package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// takeInDependencies decides whether a batch's task may start, puts the work that it depends on
// into its base, and tells the agent of that work.
func (r *run) takeInDependencies(ctx context.Context) error {
	t := r.task()
	members, err := batch.Load(r.store, t.Batch.ID)
	if err != nil {
		return err
	}
	needed, err := members.Needed(t)
	if err != nil {
		return interruption{task.Skipped, "not started: " + err.Error()}
	}
	if failed := members.Failure(); failed != nil && t.Batch.StopOnError && len(t.Turns) == 1 {
		return interruption{task.Skipped, "not started: " + failed.Label() + " failed, and the batch has stop_on_error"}
	}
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
