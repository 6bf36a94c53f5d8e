package control

import (
	"errors"

	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// Answer answers a request of a task's agent. This process's limits hold as well as those of the task's own.
func Answer(s *store.Store, of *state.Task, req task.AnswerRequest) (*task.Answered, error) {
	var answered state.Request
	t, err := send(s, of.ID, queue.Answer, func(t *state.Task) (err error) {
		if answered, err = t.Approvals.Answer(req.RequestID, req.Decision, req.Text); err != nil {
			return err
		}
		if grant, grants := answered.Granted(); grants && policy.Forbidden(s.Config, grant) != "" {
			return task.Invalid("decision", "%s cannot be allowed from here: %s",
				answered.ID, policy.Forbidden(s.Config, grant)).Give("decision", string(task.Deny), "")
		}
		return nil
	})
	if errors.Is(err, ErrFinished) {
		return nil, of.Approvals.NotOpen(req.RequestID)
	} else if err != nil {
		return nil, err
	}
	return &task.Answered{
		TaskID: t.ID, RequestID: answered.ID, Decision: answered.Decision, Requests: t.OpenRequests(),
	}, nil
}
