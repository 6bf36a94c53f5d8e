package submit

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/task"
)

// attachedPrompt stands for an attached turn in commit messages, and for an agent that is told of earlier turns.
const attachedPrompt = "Changes made in an interactive session"

// CheckAttach refuses a task that a person could not take over, even once its turn had been stopped.
func (sub *Submitter) CheckAttach(ctx context.Context, t *state.Task) error {
	s := sub.newAttachment(t)
	if err := s.checkAttachable(t); err != nil {
		return err
	}
	if err := s.check(); err != nil {
		return err
	}
	draft := *t
	draft.Turns = append(slices.Clone(t.Turns), s.turn)
	s.task, s.earlier, s.continues, s.req.DryRun = &draft, t.Turns, true, true
	if err := s.checkSamePlace(ctx); err != nil {
		return err
	}
	_, err := s.plan(ctx)
	return err
}

// Attach starts a turn for the person at this process's terminal, which the caller lends at the other end of link.
func (sub *Submitter) Attach(ctx context.Context, t *state.Task, link *os.File) (*state.Task, error) {
	s := sub.newAttachment(t)
	s.orders = supervisor.OnTerminal(link)
	unlock, err := s.open(ctx)
	if err != nil {
		return nil, task.About("task_id", err)
	}
	defer unlock()
	// Before the lock, it may have been discarded or given another turn.
	if t, err = s.store.Get(t.ID); err != nil {
		return nil, err
	}
	if err := s.checkAttachable(t); err != nil {
		return nil, err
	}
	if _, err := s.plan(ctx); err != nil {
		return nil, err
	}
	if err := s.warnOfSharing(); err != nil {
		return nil, err
	}
	if s.turn.Steerable = false; s.task.ConversationID == "" {
		s.turn.Warn("the task has no conversation to open, so this is a new one, whose id Coppice does not learn; " +
			"a further turn starts from the earlier prompts and the files")
	}
	return s.task, s.startWithRestarts(ctx)
}

// newAttachment makes the turn read-only if the task has never had one that could edit.
func (sub *Submitter) newAttachment(t *state.Task) *submission {
	s := sub.newSubmission(task.Request{Prompt: attachedPrompt, ContinueTask: t.ID, ReadOnly: len(t.EditTurns()) == 0})
	s.turn.Attached, s.turn.TakesMessages, s.turn.Family.Terminal = true, false, proc.Session()
	return s
}

func (s *submission) checkAttachable(t *state.Task) error {
	name := cmp.Or(agentSettings(t.Turns).Backend, registry.Exec)
	switch {
	case t.Review() == task.Discarded:
		return refuseDiscarded("task_id", t)
	case t.AwaitsDependencies():
		return task.Invalid("task_id", "%s has not begun, since it lacks the work of the tasks that it depends on", t.Label())
	case name == registry.Exec:
		return supervisor.NotAttachable(name, t.ID)
	}
	_, err := supervisor.Attacher(s.config, name, t.ID)
	return err
}
