package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/project"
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
	if s.turn.ReadOnlyBy, err = s.confine(request, plan); err != nil {
		return plan, fmt.Errorf("confine: %w", err)
	}
	for _, choice := range set.Fallback {
		name, model := registry.Split(choice)
		next := supervisor.Fallback{Backend: name, Model: model}
		theirs := next.Request(request)
		more, err := s.planOn(ctx, name, "", &theirs)
		if err != nil {
			return plan, fmt.Errorf("fallback: %w", err)
		}
		if next.ReadOnlyBy, err = s.confine(theirs, more); err != nil {
			return plan, fmt.Errorf("confine: %w", err)
		}
		next.Model = theirs.Model
		s.orders.Fallbacks = append(s.orders.Fallbacks, next)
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
	dir := project.ListingDir(s.store, s.record.Repo, s.record.Cwd, registry.TraitsOf(s.config, name).Agent)
	if err := s.chooser.Choose(ctx, s.config, name, agent, dir, request); err != nil {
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
		Briefing: s.briefing(), Earlier: s.earlier, ConversationID: s.record.ConversationID, OutputSchema: s.turn.OutputSchema,
		Policy: s.policy(), RepoConfig: s.agentFiles(), Scratch: s.store.File(s.record.ID, "agent"),
		Model: set.Model, Effort: set.Effort, Agent: set.Agent, Project: set.Project,
		Sandbox: set.Sandbox != nil && *set.Sandbox, Confined: set.Confine != nil && *set.Confine,
		WallLimit: s.config.WallTimeout, MaxTokens: *cmp.Or(set.MaxTokens, new(0)),
	}
	if !r.ReadOnly {
		r.Mode, r.Check = set.Mode, set.Verify
	}
	if set.MaxMS != nil {
		r.WallLimit = time.Duration(*set.MaxMS) * time.Millisecond
	}
	if s.turn.Exec != "" {
		// What the task has for its agent waits for that agent's next turn.
		r.ConversationID, r.Sandbox, r.MaxTokens = s.req.ConversationID, s.req.Sandbox != nil && r.Sandbox, *cmp.Or(s.req.MaxTokens, new(0))
	}
	var err error
	r.Prompt, err = s.prompt(ctx)
	return r, err
}

func (s *submission) policy() policy.Policy {
	set := s.turn.Settings
	p := policy.Policy{
		Dir: s.record.WorkDir(), Root: cmp.Or(workspace.Of(s.store, s.record).Checkout().Root, s.record.Cwd), Worktree: s.record.Worktree != nil,
		ReadOnly: s.turn.ReadOnly, AutoApprove: s.turn.AutoApproved, AllowCommands: set.AllowCommands,
		Subdir: s.record.Subdir, Scope: set.EditScope, Protect: s.turn.Protect,
	}
	for _, dir := range set.AddDirs {
		p.AddDirs = append(p.AddDirs, s.relocate("add_dirs", dir))
	}
	if p.ReadOnly || registry.TraitsOf(s.config, set.Backend).Unruled && len(set.Fallback) == 0 {
		return p
	}
	more, err := s.project.TrustedAllowCommands()
	if err != nil {
		s.warn("%v", err)
	}
	p.AllowCommands = slices.Concat(p.AllowCommands, more)
	if set.Verify != "" {
		p.Checks = append(p.Checks, set.Verify)
	}
	if check := s.project.Verify; check != "" && s.project.Trusted(check) == nil {
		p.Checks = append(p.Checks, check)
	}
	return p
}

// agentFiles is a first look, so that a refusal comes before anything has started. The
// supervisor looks again in the folder as it then is.
func (s *submission) agentFiles() agentconfig.Set {
	switch {
	case s.previous != nil:
		return workspace.Of(s.store, s.record).AgentFiles()
	case s.req.Base != "":
		return agentconfig.Set{}
	}
	return project.AgentFiles(s.store, s.record.Repo, s.record.Cwd)
}
