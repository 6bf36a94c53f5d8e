package runner

import (
	"cmp"
	"context"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// Models lists a back end's models.
func (r *Runner) Models(ctx context.Context, req task.BackendRequest) (*task.Models, error) {
	agent, dir, err := r.openBackend(ctx, &req)
	if err != nil {
		return nil, err
	}
	listed, err := agent.Models(ctx, dir)
	if err != nil {
		return nil, registry.Advise(r.config, err)
	}
	models := &task.Models{
		Backend: req.Backend, Models: backend.Listing(listed), ModelIDs: []string{},
		Families: backend.Families(listed), Aliases: r.config.Backends[req.Backend].Aliases,
	}
	for _, m := range listed {
		models.ModelIDs = append(models.ModelIDs, m.ID)
	}
	return models, nil
}

// Agents lists a back end's custom agents.
func (r *Runner) Agents(ctx context.Context, req task.BackendRequest) (*task.Agents, error) {
	agent, dir, err := r.openBackend(ctx, &req)
	if err != nil {
		return nil, err
	}
	listing, err := agent.Agents(ctx, dir)
	return &task.Agents{Backend: req.Backend, Agents: listing}, registry.Advise(r.config, err)
}

// openBackend returns the back end that a request names, and the folder to ask it from.
// It puts the default back end in a request that names none.
func (r *Runner) openBackend(ctx context.Context, req *task.BackendRequest) (backend.Backend, string, error) {
	if err := param.Check(req); err != nil {
		return nil, "", err
	}
	req.Backend = cmp.Or(req.Backend, r.config.DefaultBackend)
	agent, err := registry.Open(r.config, req.Backend, "")
	if err != nil {
		return nil, "", task.About("backend", err)
	}
	// A project's own agents show only from its folder; any folder does for the rest.
	dir, checkout, _ := project.CheckoutAt(ctx, r.config, "")
	if dir == "" {
		dir = r.config.Root
	}
	return agent, project.ListingDir(r.finder.Store, checkout, dir, registry.TraitsOf(r.config, req.Backend).Agent), nil
}

// Backends lists the names that a call can give as its back end.
func (r *Runner) Backends() []string { return registry.Names(r.config) }
