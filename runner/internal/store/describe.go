package store

import (
	"time"

	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// Label is what messages call the task.
func (r *Record) Label() string {
	if r.Name == "" {
		return r.ID
	}
	return r.ID + " (" + r.Name + ")"
}

// WorktreeInfo describes the worktree for a reply; nil if there is none.
func (r *Record) WorktreeInfo() *task.Worktree {
	w := r.Worktree
	if w == nil {
		return nil
	}
	info := &task.Worktree{Path: w.Path, Branch: w.Branch, IncludedUncommitted: w.Start.Tree != w.Origin.Tree}
	if w.HandedOut || !w.Setup && (r.Batch == nil || len(r.Batch.DependsOn) == 0) {
		info.BaseCommit = string(w.Base.Commit)
	}
	return info
}

// Carries reports whether the base holds anything that is not committed.
func (w *Worktree) Carries() bool { return w.Base.Tree != w.Origin.Tree }

// Result returns a turn's result with the task's present review state, or nil
// if the turn is unfinished.
func (r *Record) Result(turn *Turn) *task.Result {
	if turn.Result == nil {
		return nil
	}
	result := *turn.Result
	result.Review = r.Review
	return &result
}

// Elapsed returns the seconds that the turn has run, or ran.
func (t *Turn) Elapsed() float64 {
	switch {
	case t.Result != nil:
		return t.Result.DurationSeconds
	case t.Started.IsZero():
		return 0
	}
	return float64(time.Since(t.Started).Milliseconds()) / 1000
}

// Summary describes the task for a list.
func (r *Record) Summary() task.Summary {
	turn := r.Turn()
	s := task.Summary{
		TaskID: r.ID, Name: r.Name, Status: turn.Status, Review: r.Review, Backend: turn.Settings.Backend,
		Prompt: text.Line(r.Turns[0].Prompt, 80), Cwd: r.Cwd, Created: r.Created, DurationSeconds: turn.Elapsed(), ReadOnly: turn.ReadOnly,
		Alert: turn.Alert,
	}
	if r.Batch != nil {
		s.BatchID = r.Batch.ID
	}
	if turn.Result != nil {
		s.FinishedReason, s.TotalTokens = turn.Result.FinishedReason, turn.Result.Usage.TotalTokens
		if audit := turn.Result.Audit; audit != nil {
			s.FilesTouchedCount, s.ScopeViolationsCount = &audit.FilesTouchedCount, audit.ScopeViolationsCount
		}
	}
	return s
}
