package submit

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// checkTurn refuses a turn of a task that cannot be started from.
func checkTurn(t *state.Task, number int) error {
	switch {
	case number > len(t.Turns):
		return task.Invalid("from_turn", "the last turn of %s is %d", t.Label(), len(t.Turns))
	case number > 0 && t.Turns[number-1].Phase != state.Ended:
		return task.About("from_turn", workspace.StillRunning(t, fmt.Sprintf(", so turn %d has not ended", number)))
	}
	return nil
}

// planRewind refuses a rewind that cannot be made, and gives the submission's copy of the task the conversation and
// the files that the turn will start from.
func (s *submission) planRewind(ctx context.Context) error {
	t := s.task
	if s.req.FromTurn == nil {
		return nil
	}
	if t.Review() == task.Discarded {
		return refuseDiscarded("from_turn", t)
	}
	s.fromTurn, s.turn.Lineage.FromTurn = *s.req.FromTurn, s.req.FromTurn
	if err := checkTurn(t, s.fromTurn); err != nil {
		return err
	}
	t.ConversationID = t.ConversationAt(s.fromTurn)
	if s.req.KeepsKind {
		s.turn.ReadOnly = len(t.EditTurns()) == 0
	}
	if t.Worktree == nil {
		return s.takeBackInPlace(ctx, true)
	}
	to, err := workspace.Of(s.store, t).PlanRewind(ctx, s.fromTurn)
	t.Worktree.Work = to.Capture.Work
	return err
}

// takeBackInPlace takes the later turns out of the user's checkout, or with dryRun only sees that it can.
func (s *submission) takeBackInPlace(ctx context.Context, dryRun bool) error {
	if s.req.FromTurn == nil || s.task.Worktree != nil {
		return nil
	}
	if err := s.checkClaims(); err != nil { // a refusal must come before the files change
		return err
	}
	warnings, err := s.TakeBack(ctx, s.task.ID, s.fromTurn, dryRun)
	s.turn.Warn(warnings...)
	return err
}
