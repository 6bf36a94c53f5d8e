package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/workspace"
)

// plan settles the turn's settings and has the back end check them.
func (s *submission) plan(ctx context.Context) (plan backend.Plan, err error) {
	if err := s.readProject(); err != nil {
		return plan, err
	}
	if err := s.settle(); err != nil {
		return plan, err
	}
	request, err := s.request(ctx)
	if err != nil {
		return plan, err
	}
	set := s.turn.Settings
	plan, err = s.planOn(ctx, set.Backend, s.turn.Exec, &request)
	if errors.Is(err, backend.ErrNotInstalled) && len(set.Fallback) > 0 {
		s.warn("%v", err)
	} else if err != nil {
		return plan, registry.Advise(s.config, err)
	}
	for _, choice := range set.Fallback {
		name, model := registry.Split(choice)
		next := supervisor.Fallback{Backend: name, Model: model}
		theirs := next.Request(request)
		more, err := s.planOn(ctx, name, "", &theirs)
		if err != nil {
			return plan, fmt.Errorf("fallback: %w", err)
		}
		next.Model, plan.StateDirs = theirs.Model, append(plan.StateDirs, more.StateDirs...)
		s.orders.Fallbacks = append(s.orders.Fallbacks, next)
	}
	if err := s.confine(request, plan); err != nil {
		return plan, fmt.Errorf("confine: %w", err)
	}
	s.orders.Request = request
	return plan, nil
}

// planOn resolves the request's model for a back end, and has that check it.
func (s *submission) planOn(ctx context.Context, name, exec string, request *backend.Request) (backend.Plan, error) {
	agent, err := registry.Open(s.config, name, exec)
	if err != nil {
		return backend.Plan{}, fmt.Errorf("backend: %w", err)
	}
	if err := s.chooser.Choose(ctx, s.config, name, agent, s.record.Cwd, request); err != nil {
		return backend.Plan{}, err
	}
	plan, err := agent.Plan(ctx, *request)
	s.turn.Warnings = append(s.turn.Warnings, plan.Warnings...)
	plan.StateDirs = append(plan.StateDirs, s.config.Backends[name].ConfineWritable...)
	return plan, err
}

func (s *submission) request(ctx context.Context) (backend.Request, error) {
	set := s.turn.Settings
	r := backend.Request{
		Briefing: s.briefing(), Dir: s.record.WorkDir(), ReadOnly: s.turn.ReadOnly, ConversationID: s.record.ConversationID,
		Model: set.Model, Effort: set.Effort, Agent: set.Agent, Project: set.Project, AllowCommands: set.AllowCommands,
		Sandbox: set.Sandbox != nil && *set.Sandbox, AutoApprove: s.turn.AutoApproved,
		OutputSchema: s.turn.OutputSchema, WallLimit: s.config.WallTimeout, Earlier: s.earlier, Confined: set.Confine != nil && *set.Confine,
		Bounds: backend.Bounds{Root: cmp.Or(workspace.Of(s.store, s.record).Checkout().Root, s.record.Cwd), Subdir: s.record.Subdir, Scope: set.EditScope, Protect: s.turn.Protect},
	}
	if !r.ReadOnly {
		r.Mode, r.Check = set.Mode, set.Verify
	}
	r.MaxTokens = *cmp.Or(set.MaxTokens, new(0))
	if set.MaxMS != nil {
		r.WallLimit = time.Duration(*set.MaxMS) * time.Millisecond
	}
	for _, dir := range set.AddDirs {
		r.AddDirs = append(r.AddDirs, s.relocate("add_dirs", dir))
	}
	var err error
	r.Prompt, err = s.prompt(ctx)
	return r, err
}
