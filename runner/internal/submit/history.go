package submit

import (
	"cmp"
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// inheritedSettings returns those that the turn takes from the task that it carries on. The scope, the check and the
// agent go back with the files and the conversation. Permissions and limits stay as they were last given.
func (s *submission) inheritedSettings(given task.Settings) task.Settings {
	if len(s.earlier) == 0 {
		return task.Settings{}
	}
	set := inherited(slices.DeleteFunc(slices.Clone(s.earlier), (*state.Turn).RewindPending), s.turn.ReadOnly, given)
	if s.req.FromTurn == nil && s.source == nil {
		return set
	}
	turns := (&state.Task{Turns: s.earlier}).TurnsTo(s.fromTurn)
	if len(turns) == 0 {
		turns = s.earlier[:1]
	}
	then := inherited(turns, s.turn.ReadOnly, given)
	set.EditScope, set.Verify = then.EditScope, then.Verify
	if then.Backend != "" {
		set.Backend, set.Model, set.Effort, set.Mode = then.Backend, then.Model, then.Effort, then.Mode
		set.Agent, set.Project, set.Fallback = then.Agent, then.Project, then.Fallback
	}
	if s.source != nil {
		set.AddDirs = slices.Clone(set.AddDirs)
		for i, dir := range set.AddDirs {
			set.AddDirs[i] = s.fromSource(dir)
		}
	}
	return set
}

// forkConversation has an agent that has no conversation copy the one that leads here, if it can. It returns the plan
// for that.
func (s *submission) forkConversation(ctx context.Context, plan backend.Plan) (backend.Plan, error) {
	name := s.turn.Settings.Backend
	if len(s.orders.Earlier) == 0 || s.turn.Attached {
		return plan, nil
	}
	if plan.Forks && s.forkPoint.Backend == name {
		s.orders.Fork = &backend.ForkPoint{ConversationID: s.forkPoint.Conversation, Mark: s.forkPoint.Mark}
		request := s.request(s.task)
		return s.planOn(ctx, s.turn, &request)
	}
	wentBack := s.source != nil || s.req.FromTurn != nil || s.earlier[len(s.earlier)-1].Kind() == task.RewindTurn
	if wentBack && cmp.Or(s.config.Backends[name].Type, name) != registry.Exec {
		s.warn("%s cannot copy the conversation up to that turn, so it starts a new one from the prompts and answers "+
			"so far, and the files", name)
	}
	return plan, nil
}
