package runner

import (
	"context"

	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/recipe"
	"github.com/coppice/coppice/runner/task"
)

// Plan has an agent make a plan for Batch. Like the other recipes, it is otherwise Run.
func (r *Runner) Plan(ctx context.Context, req task.PlanRequest, follow func(string)) (task.Reply, error) {
	return r.run(ctx, &req, follow, func() (task.Request, *recipe.Job, error) {
		return recipe.Plan(ctx, r.config, req, registry.TraitsOf(r.config, req.Backend).PromptOnly)
	})
}

// Review has an agent judge a change.
func (r *Runner) Review(ctx context.Context, req task.ReviewRequest, follow func(string)) (task.Reply, error) {
	return r.run(ctx, &req, follow, func() (task.Request, *recipe.Job, error) {
		traits := registry.TraitsOf(r.config, req.Backend)
		change, cwd, err := r.differ.Change(ctx, req, traits.InCheckout)
		if err != nil {
			return task.Request{}, nil, err
		}
		req.Cwd = cwd
		return recipe.Review(ctx, req, change, traits.PromptBytes)
	})
}

// Digest has an agent answer a question over files.
func (r *Runner) Digest(ctx context.Context, req task.DigestRequest, follow func(string)) (task.Reply, error) {
	return r.run(ctx, &req, follow, func() (task.Request, *recipe.Job, error) {
		return recipe.Digest(ctx, r.config, req, registry.TraitsOf(r.config, req.Backend).PromptBytes)
	})
}

// Brainstorm has an agent find ideas.
func (r *Runner) Brainstorm(ctx context.Context, req task.BrainstormRequest, follow func(string)) (task.Reply, error) {
	return r.run(ctx, &req, follow, func() (task.Request, *recipe.Job, error) {
		explore, job := recipe.Brainstorm(req)
		return explore, job, nil
	})
}
