package state

import (
	"slices"
	"time"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// FollowOn queues a turn straight after the one that has just ended, with the same settings, supervisor and
// place in the queue. Both go into one save, so nobody sees the task finished in between.
func (t *Task) FollowOn(now time.Time) error {
	last := t.Turn()
	err := t.AddTurn(&Turn{
		ReadOnly: last.ReadOnly, Exec: last.Exec, Settings: last.Settings, OutputSchema: last.OutputSchema,
		AutoApproved: last.AutoApproved, ModelID: last.ModelID, ReadOnlyBy: last.ReadOnlyBy, Fallbacks: last.Fallbacks,
		Protect: last.Protect, RepoCommands: last.RepoCommands, Checks: last.Checks, Writable: last.Writable,
		TakesMessages: last.TakesMessages, Steerable: last.Steerable, Entry: last.Entry, Submitted: now, FollowsOn: true,
	})
	if err != nil {
		return err
	}
	t.Turn().Family.Mark, t.Turn().Warnings = last.Family.Mark, slices.Clone(last.Result.Warnings)
	last.Alert = task.Alert{}
	return nil
}

// LastFollowOn returns the last of the turns that follow on from the one at an index, or else that one.
func (t *Task) LastFollowOn(index int) *Turn {
	for index+1 < len(t.Turns) && t.Turns[index+1].FollowsOn {
		index++
	}
	return t.Turns[index]
}

// earlierTurns describes the last few turns that one follows on from.
func (t *Task) earlierTurns(turn *Turn) (earlier []task.EarlierTurn) {
	const most, room = 3, 2000
	for i := slices.Index(t.Turns, turn); i > 0 && t.Turns[i].FollowsOn && len(earlier) < most; i-- {
		result := t.Turns[i-1].Result
		earlier = slices.Insert(earlier, 0, task.EarlierTurn{
			Turn: i, FinishedReason: result.FinishedReason, Response: text.Tail(result.Response, room), Usage: result.Usage,
			StructuredOutput: result.StructuredOutput,
		})
	}
	return earlier
}
