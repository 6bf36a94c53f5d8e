package watch

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/coppice/coppice/runner/internal/detached"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// Overview describes a task for a list of many.
func (w Watcher) Overview(ctx context.Context, t *state.Task) task.Overview {
	o := task.Overview{
		Summary: w.summarize(ctx, t), Project: t.Project(), Folder: t.WorkDir(), InPlace: t.Worktree == nil,
		UndoRevision: string(t.UndoRevision()),
	}
	o.Version = fmt.Sprint(crc32.ChecksumIEEE(text.JSON([]any{t, o.Job, w.Store.CountReviews(t.ID)})))
	for _, turn := range slices.Backward(t.Turns) {
		o.Total.Add(totalOf(describeTurn(turn, transcript.Told{})))
		if turn.Result != nil && turn.Result.Audit != nil && !turn.ReadOnly {
			o.FilesTouchedCount = cmp.Or(o.FilesTouchedCount, &turn.Result.FilesTouchedCount)
		}
	}
	o.Work = fmt.Sprint(detached.StampOf(t))
	if wt := t.Worktree; wt != nil {
		o.Target, o.Work = wt.Target, fmt.Sprint(o.Work, wt.Target, wt.PendingBase.Tree, wt.Work.Tree)
	}
	if t.Batch != nil {
		o.DependsOn, o.AttemptOf = t.Batch.DependsOn, t.Batch.AttemptOf
	}
	if o.Status == task.Running {
		for _, step := range transcript.ReadProgress(w.Store.Transcript(t).Progress).Since(t.Turn().Offset) {
			if step.Kind != task.PhaseStep {
				o.Step = step.Within(o.Folder)
			}
		}
	}
	return o
}
