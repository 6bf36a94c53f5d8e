package watch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// AwaitBatch waits for a batch that was just started. If ctx ends first, it is cancelled.
func (w Watcher) AwaitBatch(ctx context.Context, started batch.Members, until time.Time, patient bool, follow Follower) (*task.Waited, error) {
	v := &vigil{records: slices.Clone(started), until: until}
	v.done = func() bool { return allDone(v.records) || !patient && slices.ContainsFunc(v.records, calls) }
	err := w.keep(ctx, withProgress(v, follow))
	if ctx.Err() != nil {
		return w.Wait(context.WithoutCancel(ctx), task.WaitRequest{BatchID: started[0].Batch.ID, Cancel: true}, follow)
	}
	return describeBatch(v.records), err
}

// withProgress has a wait tell of each change in a task's state.
func withProgress(v *vigil, follow Follower) *vigil {
	if follow == nil {
		return v
	}
	told, done := map[string]string{}, v.done
	v.done = func() bool {
		for _, r := range v.records {
			if state := describeState(r); told[r.ID] != state {
				told[r.ID] = state
				follow(fmt.Sprintf("[%d/%d] %s: %s\n", ended(v.records), len(v.records), cmp.Or(r.Name, r.ID), state))
			}
		}
		return done()
	}
	return v
}

func describeState(r *state.Task) string {
	switch turn := r.Turn(); {
	case calls(r):
		return fmt.Sprintf("%s, %s: %s", turn.Status(), turn.Alert.Attention, turn.Alert.AttentionNote)
	case turn.Result == nil:
		return string(turn.Status())
	case turn.Result.Failed():
		return fmt.Sprintf("%s: %s", turn.Result.FinishedReason, text.Line(turn.Result.Error, 160))
	default:
		return fmt.Sprintf("%s in %.1fs", turn.Status(), turn.Elapsed())
	}
}

func describeBatch(members batch.Members, notes ...string) *task.Waited {
	waited := &task.Waited{
		BatchID: members[0].Batch.ID, Finished: allDone(members),
		Hint: hint(members, "Read diff_task for each, then call merge_task with batch_id. watch_task has a task's whole result."),
	}
	for _, r := range members.MergeOrder() {
		waited.MergeOrder = append(waited.MergeOrder, r.ID)
	}
	waited.Warnings = append(members.Gaps(), notes...)
	if !waited.Finished {
		waited.Warnings = append(waited.Warnings, warnings(members)...)
	} else if slices.ContainsFunc(members.MergeOrder(), func(r *state.Task) bool { return !batch.Succeeded(r) }) {
		waited.Hint = "Not all have succeeded: continue_task mends one, or starts one that was skipped. merge_task with batch_id lands the rest."
	}
	return fill(waited, members)
}

func warnings(members batch.Members) (all []string) {
	for _, r := range members {
		all = append(all, r.Turns[0].Warnings...)
	}
	slices.Sort(all)
	return text.Fit(slices.Compact(all), 1000)
}

// Planned describes a batch that a dry run would have started.
func Planned(members batch.Members) *task.Waited {
	waited := fill(&task.Waited{DryRun: true, Warnings: warnings(members), Hint: "The plan is valid, and its tasks would start in this order."}, members)
	for i := range waited.Tasks {
		waited.Tasks[i].TaskID, waited.Tasks[i].BatchID = "", ""
	}
	return waited
}
