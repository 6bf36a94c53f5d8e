// Package opencode runs OpenCode headless.
package opencode

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/text"
)

type opencode struct {
	backend.Program
	// model is the default of its config table.
	model string
}

// New returns the back end that a config table describes.
func New(_ config.Config, name string, table config.Backend) (backend.Backend, error) {
	p := backend.Program{
		Bin: "opencode", Install: "npm install -g opencode-ai", SignIn: "Run opencode auth login in a terminal, then try again",
	}.Configured(name, table)
	return headless.New(p, opencode{p, cmp.Or(table.Aliases[table.Model], table.Model)}), nil
}

func (o opencode) Invoke(r backend.Request) (headless.Invocation, error) {
	// A title saves the call that would make one up.
	call := headless.Invocation{
		Args:      []string{"run", "--format=json", "--title=Coppice task"},
		StateDirs: o.XDGDirs("opencode"),
	}
	if err := r.Refuse(o.Name, "mode", "project", "sandbox"); err != nil {
		return call, err
	} else if r.ReadOnly && r.Agent != "" {
		return call, fmt.Errorf("agent: on %s its own rules could let a read-only task write; leave it out", o.Name)
	} else if r.Effort != "" && r.Model == "" {
		return call, fmt.Errorf("effort: on %s it is a variant of a model, so give model too", o.Name)
	}
	call.Set("dir", r.Dir)
	call.Set("session", r.ConversationID)
	call.Set("model", r.Model)
	call.Set("variant", r.Effort)
	if r.AutoApprove {
		call.Set("agent", r.Agent)
		call.Args = append(call.Args, "--auto")
	} else {
		call.Set("agent", cmp.Or(r.Agent, ownAgent))
	}
	return call, Refusal(o.Program, r)
}

func (o opencode) Start(ctx context.Context, t *headless.Turn) (headless.Reader, error) {
	setup, err := Prepare(ctx, o.Program, t.Request, false)
	if err != nil {
		return nil, err
	}
	for _, warning := range setup.Warnings {
		t.Warn(warning)
	}
	t.Env = setup.Env
	t.SendAll(t.Request.Message(t.Request.Advice()))
	return reader{t.Recorder, setup.Credential}, nil
}

func (o opencode) Inspect(ctx context.Context) backend.Inspection {
	found := o.Program.Inspect(ctx)
	if found.Problem == nil {
		var user resolvedConfig
		user, found.Problem = resolveConfig(ctx, o.Program, os.TempDir(), nil)
		found.Credential = user.credential(o.Program, o.model)
	}
	return found
}

// Models reads a listing in which each id is followed by a JSON object.
func (o opencode) Models(ctx context.Context, dir string) (models []backend.Model, err error) {
	out, err := o.Ask(ctx, dir, "", "models", "--verbose")
	for entry := range strings.SplitAfterSeq(out, "\n}\n") {
		id, about, _ := strings.Cut(strings.TrimSpace(entry), "\n")
		var m struct {
			Name     string              `json:"name"`
			Variants map[string]struct{} `json:"variants"`
		}
		if headless.Decode([]byte(about), &m) == nil {
			models = append(models, backend.Model{ID: id, Label: m.Name, Efforts: text.List(slices.Sorted(maps.Keys(m.Variants)))})
		}
	}
	return models, err
}

var agentLine = regexp.MustCompile(`(?m)^(\S+) \((?:primary|all)\)$`)

func (o opencode) Agents(ctx context.Context, dir string) (string, error) {
	out, err := o.Ask(ctx, dir, "", "agent", "list")
	var names []string
	for _, match := range agentLine.FindAllStringSubmatch(out, -1) {
		names = append(names, match[1])
	}
	return strings.Join(names, "\n"), err
}
