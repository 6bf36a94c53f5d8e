package submit

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// A ReviewTurn is what a review adds to a further turn.
type ReviewTurn struct {
	// Planned is the task as it was when the turn was planned.
	Planned *state.Task
	Drop    *state.Drop
	// Comments are the drafts that are in the prompt.
	Comments []task.Comment
	Warnings []string
}

// Revise starts a turn that drops, syncs or sends drafts, unless the task has had another since it was planned.
func (sub *Submitter) Revise(ctx context.Context, req task.Request, r ReviewTurn) (*state.Task, error) {
	s := sub.newSubmission(req)
	s.planned, s.comments = r.Planned, r.Comments
	for _, c := range r.Comments {
		s.orders.Comments = append(s.orders.Comments, c.ID)
	}
	s.turn.Drop, s.turn.Warnings = r.Drop, slices.Clone(r.Warnings)
	if _, err := s.submit(ctx); err != nil {
		if problem := task.AsProblem(err); problem.Argument == "continue_task" || problem.Argument == "prompt" {
			err = task.About("", err) // the caller gave neither
		}
		return nil, err
	}
	return s.task, nil
}

// checkPlanned refuses a turn that was planned for the task as it no longer is.
func (s *submission) checkPlanned() error {
	now, then := s.task, s.planned
	if then != nil && (len(now.Turns) != len(then.Turns) || now.Review() != then.Review() ||
		now.Worktree != nil && len(now.Worktree.Landings) != len(then.Worktree.Landings)) {
		return task.Refuse(task.RefusedStaleRevision, "%s has just been continued, merged or discarded", now.Label()).
			Do(task.ActionDiff, now.ID, "to read it again")
	}
	return nil
}
