package state

import (
	"cmp"
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Span is the snapshots on either side of a turn.
type Span struct {
	Before worktree.Point `json:"before"`
	After  worktree.Point `json:"after"`
}

// Ends returns the snapshots on either side of the turn as it ran, even if it has been undone.
func (turn *Turn) Ends() (before, after worktree.Point) {
	if turn.AsRun != nil {
		return turn.AsRun.Before, turn.AsRun.After
	}
	return turn.Before, turn.After
}

// MayHaveEdited reports whether what changed during a turn that has ended can be its agent's doing.
func (turn *Turn) MayHaveEdited() bool {
	return turn.Ran() && (!turn.ReadOnly || turn.Result.FinishedReason == task.ReadOnlyViolated)
}

// TurnToUndo returns the last of TurnsToUndo, or 0.
func (t *Task) TurnToUndo() int { return slices.Max(append(t.TurnsToUndo(0), 0)) }

// TurnsToUndo returns the numbers of the turns after one that changed files and have not been undone.
// The task must have finished.
func (t *Task) TurnsToUndo(after int) (numbers []int) {
	for i, turn := range t.Turns {
		if i >= after && turn.Before.Tree != "" && turn.After.Tree != turn.Before.Tree && turn.MayHaveEdited() {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

// AddTurnUndo records that a turn in place has been taken back; a second time it does nothing. That turn
// and the later ones then count as having changed nothing, so the task's work is what it was before them.
func (t *Task) AddTurnUndo(l Landing) {
	if l.Turn < 1 || l.Turn > len(t.Turns) || t.Turns[l.Turn-1].Undone {
		return
	}
	undone := t.Turns[l.Turn-1]
	undone.Undone, undone.After = true, cmp.Or(undone.After, l.BaseBefore) // an unaudited turn had none
	rest := undone.Before
	for _, earlier := range t.Turns[:l.Turn-1] {
		rest = cmp.Or(earlier.After, rest)
	}
	for _, turn := range t.Turns[l.Turn-1:] {
		if turn.AsRun == nil && turn.After.Tree != "" {
			turn.AsRun = &Span{Before: turn.Before, After: turn.After}
		}
		turn.Before, turn.After = rest, rest
	}
}
