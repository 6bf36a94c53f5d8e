package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
)

// A Chooser settles what calls choose from agents' listings. It asks each agent once at
// most, since that can take seconds.
type Chooser struct {
	models map[string][]backend.Model
	agents map[string]string
}

// Choose puts an id in place of the request's model, which may be an alias, a label or
// empty. It refuses an agent or an effort that the program would silently pass over.
func (ch *Chooser) Choose(ctx context.Context, c config.Config, name string, agent backend.Backend, dir string, r *backend.Request) error {
	if ch.models == nil {
		ch.models, ch.agents = map[string][]backend.Model{}, map[string]string{}
	}
	table := c.Backends[name]
	kind, model := cmp.Or(table.Type, name), cmp.Or(r.Model, table.Model)
	r.Model = cmp.Or(table.Aliases[model], model)
	mayBeLabel := r.Model != strings.ToLower(r.Model) || strings.Contains(r.Model, " ")
	hasVariant := kind == "opencode" && r.Effort != ""
	if _, asked := ch.models[name]; !asked && (mayBeLabel || hasVariant) {
		_, ch.models[name], _ = agent.Models(ctx, dir)
	}
	models := ch.models[name]
	i := slices.IndexFunc(models, func(m backend.Model) bool { return m.ID == r.Model })
	if i < 0 && mayBeLabel {
		i = slices.IndexFunc(models, func(m backend.Model) bool { return strings.EqualFold(m.Label, r.Model) })
	}
	if i >= 0 {
		r.Model = models[i].ID
		if hasVariant && !slices.Contains(models[i].Efforts, r.Effort) {
			return fmt.Errorf("effort: %s has no variant %q; list_models shows those that it has", r.Model, r.Effort)
		}
	}
	if r.Agent == "" || kind != "opencode" {
		return nil
	}
	if _, asked := ch.agents[name]; !asked {
		ch.agents[name], _ = agent.Agents(ctx, dir)
	}
	if listed := strings.Fields(ch.agents[name]); len(listed) > 0 && !slices.Contains(listed, r.Agent) {
		return fmt.Errorf("agent: %s cannot run %q; it has %s", name, r.Agent, strings.Join(listed, ", "))
	}
	return nil
}
