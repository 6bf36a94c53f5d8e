package submit

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A Revision is what a review adds to a further turn.
type Revision struct {
	// After is how many turns the task had when the turn was planned.
	After int
	Drop  *state.Drop
	// Comments are the drafts that are in the prompt.
	Comments []task.Comment
	Warnings []string
}

// Revise starts a turn that drops, syncs or sends drafts, unless the task has had another since it was planned.
func (sub *Submitter) Revise(ctx context.Context, req task.Request, r Revision) (*state.Task, error) {
	s := sub.newSubmission(req)
	s.plannedAfter, s.comments = r.After, r.Comments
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
	if t := s.task; s.plannedAfter > 0 && len(t.Turns) != s.plannedAfter {
		return task.Refuse(task.RefusedStaleRevision, "%s has just been given another turn", t.Label()).
			Do(task.ActionWait, t.ID, "and then read it again")
	}
	return nil
}

// planNoAgent keeps in a turn with no agent what the next one takes from the last.
func (s *submission) planNoAgent() {
	if s.turn.Lineage.NoAgent = s.req.NoAgent; !s.req.NoAgent {
		return
	}
	s.turn.TakesMessages = false
	if turns := s.task.TurnsTo(s.fromTurn); len(turns) > 0 {
		s.turn.Exec = turns[len(turns)-1].Exec // a message runs it again
	}
}

// news tells the agent what was done to its files while it was away.
func (s *submission) news() string {
	const room = 20_000 // a command gets its briefing in a variable
	newConversation := s.turn.Exec == "" && s.task.ConversationID == "" && s.orders.Fork == nil
	var synced, dropped string
	for _, turn := range (&state.Task{Turns: s.earlier}).UntoldTurns(s.fromTurn, newConversation) {
		if turn.Drop != nil {
			dropped += turn.Drop.Note
		} else {
			synced = "\nThe target's latest changes have been merged into your worktree."
		}
	}
	if dropped == "" {
		return synced
	}
	return synced + "\nThe reviewer has taken these out of your work. Do not put them back unless you are asked to:" +
		text.Tail(dropped, room)
}
