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
	agent, dir, err := r.openBackend(ctx, req)
	if err != nil {
		return nil, err
	}
	listed, err := agent.Models(ctx, dir)
	if err != nil {
		return nil, registry.Advise(r.config, err)
	}
	name := cmp.Or(req.Backend, r.config.DefaultBackend)
	models := &task.Models{
		Backend: name, Models: backend.Listing(listed), ModelIDs: []string{},
		Families: backend.Families(listed), Aliases: r.config.Backends[name].Aliases,
	}
	for _, m := range listed {
		models.ModelIDs = append(models.ModelIDs, m.ID)
	}
	return models, nil
}

// Agents lists a back end's custom agents.
func (r *Runner) Agents(ctx context.Context, req task.BackendRequest) (*task.Agents, error) {
	agents := &task.Agents{Backend: cmp.Or(req.Backend, r.config.DefaultBackend)}
	agent, dir, err := r.openBackend(ctx, req)
	if err != nil {
		return nil, err
	}
	agents.Agents, err = agent.Agents(ctx, dir)
	return agents, registry.Advise(r.config, err)
}

// openBackend returns the back end that a request names, and the folder to ask it from.
func (r *Runner) openBackend(ctx context.Context, req task.BackendRequest) (backend.Backend, string, error) {
	if err := param.Check(&req); err != nil {
		return nil, "", err
	}
	name := cmp.Or(req.Backend, r.config.DefaultBackend)
	agent, err := registry.Open(r.config, name, "")
	if err != nil {
		return nil, "", task.About("backend", err)
	}
	// A project's own agents show only from its folder; any folder does for the rest.
	dir, err := r.config.WorkDir("")
	if err != nil {
		dir = r.config.Root
	}
	checkout, _ := checkoutAt(ctx, dir, r.config.Home)
	return agent, project.ListingDir(r.finder.Store, checkout, dir, registry.TraitsOf(r.config, name).Agent), nil
}

// Backends lists the names that a call can give as its back end.
func (r *Runner) Backends() []string { return registry.Names(r.config) }
