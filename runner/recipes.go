package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/recipe"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// Plan has an agent make a plan for Batch. Like the other recipes, it is otherwise Run.
func (r *Runner) Plan(ctx context.Context, req task.PlanRequest, follow func(string)) (task.Reply, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	explore, job, err := recipe.Plan(ctx, r.config, req, registry.TraitsOf(r.config, req.Backend).PromptOnly)
	if err != nil {
		return nil, err
	}
	return r.run(ctx, explore, job, follow)
}

// Review has an agent judge a change.
func (r *Runner) Review(ctx context.Context, req task.ReviewRequest, follow func(string)) (task.Reply, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	traits := registry.TraitsOf(r.config, req.Backend)
	change, cwd, err := r.differ.Change(ctx, req, traits.InCheckout)
	if err != nil {
		return nil, err
	}
	req.Cwd = cwd
	explore, job, err := recipe.Review(ctx, req, change, traits.PromptBytes)
	if err != nil {
		return nil, err
	}
	return r.run(ctx, explore, job, follow)
}

// Digest has an agent answer a question over files.
func (r *Runner) Digest(ctx context.Context, req task.DigestRequest, follow func(string)) (task.Reply, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	explore, job, err := recipe.Digest(ctx, r.config, req, registry.TraitsOf(r.config, req.Backend).PromptBytes)
	if err != nil {
		return nil, err
	}
	return r.run(ctx, explore, job, follow)
}

// Brainstorm has an agent find ideas.
func (r *Runner) Brainstorm(ctx context.Context, req task.BrainstormRequest, follow func(string)) (task.Reply, error) {
	if err := param.Check(&req); err != nil {
		return nil, err
	}
	explore, job := recipe.Brainstorm(req)
	return r.run(ctx, explore, job, follow)
}
