package runner

import (
	"cmp"
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// Models lists a back end's models.
func (r *Runner) Models(ctx context.Context, req task.BackendRequest) (*task.Models, error) {
	models := &task.Models{Backend: cmp.Or(req.Backend, r.config.DefaultBackend)}
	err := r.ask(ctx, req, models.Backend, func(agent backend.Backend, dir string) (err error) {
		var listed []backend.Model
		models.Models, listed, err = agent.Models(ctx, dir)
		for _, m := range listed {
			models.ModelIDs = append(models.ModelIDs, m.ID)
		}
		models.Families, models.Aliases = backend.Families(listed), r.config.Backends[models.Backend].Aliases
		return err
	})
	models.ModelIDs = text.List(models.ModelIDs)
	return models, err
}

// Agents lists a back end's custom agents.
func (r *Runner) Agents(ctx context.Context, req task.BackendRequest) (*task.Agents, error) {
	agents := &task.Agents{Backend: cmp.Or(req.Backend, r.config.DefaultBackend)}
	return agents, r.ask(ctx, req, agents.Backend, func(agent backend.Backend, dir string) (err error) {
		agents.Agents, err = agent.Agents(ctx, dir)
		return err
	})
}

func (r *Runner) ask(ctx context.Context, req task.BackendRequest, name string, question func(agent backend.Backend, dir string) error) error {
	if err := param.Check(&req); err != nil {
		return err
	}
	agent, err := registry.Open(r.config, name, "")
	if err != nil {
		return fmt.Errorf("backend: %w", err)
	}
	// A project's own agents show only from its folder; any folder does for the rest.
	dir, err := r.config.WorkDir("")
	if err != nil {
		dir = r.config.Root
	}
	checkout, _ := checkoutAt(ctx, dir, r.config.Home)
	dir = project.ListingDir(r.finder.Store, checkout, dir, registry.TraitsOf(r.config, name).Agent)
	return registry.Advise(r.config, question(agent, dir))
}

// Backends lists the names that a call can give as its back end.
func (r *Runner) Backends() []string { return registry.Names(r.config) }
