// Package opencode runs OpenCode headless. It may import backend and headless, and no other agent.
package opencode

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

type opencode struct {
	backend.Program
	// model is the default of its config table.
	model string
}

// Program returns OpenCode as a config table describes it.
func Program(name string, table config.Backend) backend.Program {
	return backend.Program{
		Bin: "opencode", Install: "npm install -g opencode-ai",
		SignIn: "Run opencode auth login in a terminal, then try again",
		Lacks:  []string{"mode", "project", "sandbox"},
	}.Configured(name, table)
}

// New returns the back end that runs it headless.
func New(_ config.Config, name string, table config.Backend) backend.Backend {
	p := Program(name, table)
	return headless.New(p, opencode{p, cmp.Or(table.Aliases[table.Model], table.Model)})
}

func (o opencode) Invoke(r backend.Request) (headless.Invocation, error) {
	// Without a title, OpenCode spends a model call to make one up.
	call := headless.Invocation{
		Args: []string{"run", "--format=json", "--title=Coppice task"},
		Plan: backend.Plan{StateDirs: o.XDGDirs("opencode")},
	}
	if r.ReadOnly && r.Agent != "" {
		return call, task.Invalid("agent", "on %s its own rules could let a read-only task write; leave it out", o.Name)
	}
	if r.Effort != "" && r.Model == "" {
		return call, task.Invalid("effort", "on %s it is a variant of a model", o.Name).Give("model", "", "")
	}
	call.Set("dir", r.Dir)
	call.Set("session", r.ConversationID)
	call.Set("model", r.Model)
	call.Set("variant", r.Effort)
	if r.AutoApprove {
		call.Set("agent", r.Agent)
		call.Args = append(call.Args, "--auto")
	} else {
		call.Set("agent", Agent(r))
	}
	return call, Refusal(o.Program, r)
}

func (o opencode) Start(ctx context.Context, t *headless.Turn) (headless.Reader[event], error) {
	setup, err := Prepare(ctx, o.Program, t.Request, false)
	if err != nil {
		return nil, err
	}
	t.Warn(setup.Warnings...)
	t.Env = setup.Env
	t.SendAll(t.Request.Message(t.Request.Advice()))
	return reader{t.Recorder, setup.Credential}, nil
}

func (o opencode) InspectAccount(ctx context.Context, found *backend.Inspection) error {
	user, err := resolveConfig(ctx, o.Program, os.TempDir(), nil)
	found.Credential = user.credential(o.Program, o.model)
	return err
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
			efforts := text.List(slices.Sorted(maps.Keys(m.Variants)))
			models = append(models, backend.Model{ID: id, Label: m.Name, Efforts: efforts})
		}
	}
	return models, err
}

var agentLine = text.Pattern(`(?m)^(\S+) \((?:primary|all)\)$`)

func (o opencode) Agents(ctx context.Context, dir string) (string, error) {
	out, err := o.Ask(ctx, dir, "", "agent", "list")
	var names []string
	for _, match := range agentLine().FindAllStringSubmatch(out, -1) {
		names = append(names, match[1])
	}
	return strings.Join(names, "\n"), err
}
