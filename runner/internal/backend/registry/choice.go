package registry

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
)

// A Chooser checks a request's model, effort and agent against a back end's own listings. It asks for
// each listing at most once, since that can take seconds.
type Chooser struct {
	models map[string][]backend.Model
	agents map[string]string
}

// Choose replaces the request's model, which may be an alias, a label or empty, with an id. It refuses an
// agent or an effort that the program would silently ignore.
func (ch *Chooser) Choose(
	ctx context.Context, c config.Config, name string, agent backend.Backend, dir string, r *backend.Request,
) error {
	if ch.models == nil {
		ch.models, ch.agents = map[string][]backend.Model{}, map[string]string{}
	}
	table := c.Backends[name]
	kind, model := cmp.Or(table.Type, name), cmp.Or(r.Model, table.Model)
	r.Model = cmp.Or(table.Aliases[model], model)
	mayBeLabel := r.Model != strings.ToLower(r.Model) || strings.Contains(r.Model, " ")
	hasVariant := kind == "opencode" && r.Effort != ""
	if _, asked := ch.models[name]; !asked && (mayBeLabel || hasVariant) {
		ch.models[name], _ = agent.Models(ctx, dir)
	}
	models := ch.models[name]
	i := slices.IndexFunc(models, func(m backend.Model) bool { return m.ID == r.Model })
	if i < 0 && mayBeLabel {
		i = slices.IndexFunc(models, func(m backend.Model) bool { return strings.EqualFold(m.Label, r.Model) })
	}
	if i >= 0 {
		r.Model = models[i].ID
		if hasVariant && !slices.Contains(models[i].Efforts, r.Effort) {
			return task.Invalid("effort", "%s has no variant %q", r.Model, r.Effort).
				Do(task.ActionListModels, "", "to see those that it has")
		}
	}
	if r.Agent == "" || kind != "opencode" {
		return nil
	}
	if _, asked := ch.agents[name]; !asked {
		ch.agents[name], _ = agent.Agents(ctx, dir)
	}
	if listed := strings.Fields(ch.agents[name]); len(listed) > 0 && !slices.Contains(listed, r.Agent) {
		return task.Invalid("agent", "%s cannot run %q; it has %s", name, r.Agent, strings.Join(listed, ", "))
	}
	return nil
}
