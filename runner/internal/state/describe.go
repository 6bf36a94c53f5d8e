package state

import (
	"slices"
	"time"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// WorktreeInfo describes the worktree for a reply; nil if there is none.
func (t *Task) WorktreeInfo() *task.Worktree {
	w := t.Worktree
	if w == nil {
		return nil
	}
	info := &task.Worktree{Path: w.Path, Branch: w.Branch, Target: w.Target}
	info.IncludedUncommitted = w.Start.Tree != w.Origin.Tree
	info.Branches = slices.DeleteFunc(w.Own.Branches(), func(name string) bool { return name == w.Branch })
	if w.BaseFinal || !w.HasSetup && !t.AwaitsDependencies() {
		info.BaseCommit = string(w.FirstHead().Commit)
	}
	return info
}

// Result returns a turn's result with the task's present review, or nil if the turn is unfinished.
func (t *Task) Result(turn *Turn) *task.Result {
	if turn.Result == nil {
		return nil
	}
	result := *turn.Result
	result.Review, result.EarlierTurns = t.Review(), t.earlierTurns(turn)
	result.Messages, result.MessagesCount = t.Outstanding().Messages, len(t.Inbox.Messages)
	return &result
}

// Outstanding describes what the task waits for, and the messages that its agent has not taken.
func (t *Task) Outstanding() task.Outstanding {
	o := task.Outstanding{Requests: t.OpenRequests(), MessagesCount: len(t.Inbox.Messages)}
	for _, m := range t.Inbox.Messages {
		m.Text = text.Head(m.Text, 200)
		o.Messages = append(o.Messages, m)
	}
	if turn := t.Turn(); turn.Result != nil {
		o.ResetsAt = turn.Result.ResetsAt
	} else if turn.Phase == Queued {
		o.ResetsAt = turn.NotBefore
	}
	return o
}

// Elapsed returns the seconds that the turn has run, or ran.
func (turn *Turn) Elapsed() float64 {
	switch {
	case turn.Result != nil:
		return turn.Result.DurationSeconds
	case turn.Started.IsZero():
		return 0
	}
	return float64(time.Since(turn.Started).Milliseconds()) / 1000
}

// Summary describes the task for a list.
func (t *Task) Summary() task.Summary {
	turn := t.Turn()
	s := task.Summary{
		TaskID: t.ID, Name: t.Name, Status: turn.Status(), Review: t.Review(), Backend: turn.Settings.Backend,
		Prompt: text.Line(t.Turns[0].Prompt, 80), Cwd: t.Cwd, Created: t.Created, DurationSeconds: turn.Elapsed(),
		ReadOnly: turn.ReadOnly, Alert: turn.Alert, Outstanding: t.Outstanding(),
	}
	if t.Batch != nil {
		s.BatchID = t.Batch.ID
	}
	if turn.Result != nil {
		s.FinishedReason, s.TotalTokens = turn.Result.FinishedReason, turn.Result.Usage.TotalTokens
		if audit := turn.Result.Audit; audit != nil {
			s.FilesTouchedCount, s.ScopeViolationsCount = &audit.FilesTouchedCount, audit.ScopeViolationsCount
		}
	}
	return s
}
