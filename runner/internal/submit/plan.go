package submit

import (
	"cmp"
	"context"
	"errors"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// plan chooses the turn's settings, and has its back end and each fallback check them.
func (s *submission) plan(ctx context.Context) (plan backend.Plan, err error) {
	if err := s.chooseSettings(); err != nil {
		return plan, err
	}
	if err := s.readProject(ctx); err != nil {
		return plan, err
	}
	if s.req.NoAgent {
		s.orders.Prompt, s.turn.Writable = s.req.Prompt, (&state.Task{Turns: s.earlier}).Rules().Writable
		return plan, nil
	}
	if s.orders.Prompt, err = s.prompt(ctx); err != nil {
		return plan, err
	}
	set, request := s.turn.Settings, s.request(s.task)
	plan, err = s.planOn(ctx, s.turn, &request)
	if errors.Is(err, backend.ErrNotInstalled) && len(set.Fallback) > 0 {
		s.warn("%v", err)
	} else if err != nil {
		return plan, registry.Advise(s.config, err)
	}
	if plan, err = s.forkConversation(ctx, plan); err != nil {
		return plan, err
	}
	s.turn.ModelID, s.turn.Steerable = request.Model, plan.Steers
	if s.turn.ReadOnlyBy, err = s.confine(request, plan); err != nil {
		return plan, task.About("confine", err)
	}
	for _, choice := range set.Fallback {
		if err := s.planFallback(ctx, choice); err != nil {
			return plan, err
		}
	}
	return plan, nil
}

func (s *submission) planFallback(ctx context.Context, choice string) error {
	name, model := registry.Split(choice)
	handedOver := s.task.OnFallback(state.Fallback{Backend: name, ModelID: model})
	request := s.request(handedOver)
	request.Fork = nil
	plan, err := s.planOn(ctx, handedOver.Turn(), &request)
	if err != nil {
		return task.Within("fallback", err)
	}
	guard, err := s.confine(request, plan)
	if err != nil {
		return task.About("confine", err)
	}
	s.turn.Fallbacks = append(s.turn.Fallbacks, state.Fallback{Backend: name, ModelID: request.Model, ReadOnlyBy: guard})
	return nil
}

// request is what the supervisor will ask of the agent, with the model as the caller named it.
func (s *submission) request(t *state.Task) backend.Request {
	r := supervisor.AgentRequest(s.store, t, s.orders)
	r.Model, r.RepoConfig = t.Turn().Settings.Model, s.agentFiles()
	if t.Turn().Exec != "" { // a shell command ignores inherited agent settings, but must refuse this call's
		r.ConversationID, r.Sandbox = s.req.ConversationID, *cmp.Or(s.req.Sandbox, new(false))
		r.MaxTokens = *cmp.Or(s.req.MaxTokens, new(0))
	}
	return r
}

// planOn resolves the request's model for a turn's back end, and has that back end check the request.
func (s *submission) planOn(ctx context.Context, turn *state.Turn, request *backend.Request) (backend.Plan, error) {
	name := turn.Settings.Backend
	agent, err := registry.Open(s.config, name, turn.Exec)
	if err != nil {
		return backend.Plan{}, task.About("backend", err)
	}
	dir := project.ListingDir(s.store, s.task.Repo, s.task.Cwd, registry.TraitsOf(s.config, name).Agent)
	if err := s.chooser.Choose(ctx, s.config, name, agent, dir, request); err != nil {
		return backend.Plan{}, err
	}
	plan, err := agent.Plan(ctx, *request)
	s.turn.Warn(plan.Warnings...)
	plan.StateDirs = append(plan.StateDirs, s.config.Backends[name].ConfineWritable...)
	return plan, err
}

// readProject adds the repository's own settings to the turn.
func (s *submission) readProject(ctx context.Context) (err error) {
	var p project.Project
	if s.task.Repo != nil {
		if p, err = project.Load(s.store, *s.task.Repo); err != nil {
			return err
		}
	}
	if err := s.protect(p); err != nil {
		return err
	}
	if err := s.checkSetup(ctx, p); err != nil {
		return err
	}
	set := s.turn.Settings
	if s.turn.ReadOnly || registry.TraitsOf(s.config, set.Backend).NoPolicy && len(set.Fallback) == 0 {
		return nil
	}
	if s.turn.RepoCommands, err = p.TrustedAllowCommands(); err != nil {
		s.warn("%v", err)
	}
	if set.Verify != "" {
		s.turn.Checks = append(s.turn.Checks, set.Verify)
	}
	if p.Verify != "" && p.Trusted(p.Verify) == nil {
		s.turn.Checks = append(s.turn.Checks, p.Verify)
	}
	return nil
}

// checkSetup notes whether a new folder will be set up, and refuses a setup that is due and not trusted.
func (s *submission) checkSetup(ctx context.Context, p project.Project) error {
	wt, space := s.task.Worktree, workspace.Of(s.store, s.task)
	if wt == nil {
		return nil
	}
	remade := !space.Present() || s.req.FromTurn != nil
	if remade {
		hook, err := p.Checkout.CheckoutHook(ctx)
		if err != nil {
			return err
		}
		wt.HasSetup = p.Setup != "" || hook.Exists()
	}
	if p.Setup == "" || !remade && !space.SetupDue(p) {
		return nil
	}
	return p.Trusted(p.Setup)
}

// agentFiles is a first look, so that a refusal comes before anything has started. The
// supervisor looks again in the folder as it then is.
func (s *submission) agentFiles() agentconfig.Set {
	switch {
	case s.continues:
		return workspace.Of(s.store, s.task).AgentFiles()
	case s.req.Base != "":
		return agentconfig.Set{}
	}
	return project.AgentFiles(s.store, s.task.Repo, s.task.Cwd)
}
