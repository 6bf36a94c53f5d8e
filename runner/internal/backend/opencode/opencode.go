// Package opencode runs OpenCode headless.
package opencode

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/text"
)

type opencode struct{ backend.Program }

// New returns the back end that a config table describes.
func New(_ config.Config, name string, table config.Backend) (backend.Backend, error) {
	p := backend.Program{
		Bin: "opencode", Env: logging, Install: "npm install -g opencode-ai", SignIn: "Run opencode auth login in a terminal, then try again",
	}.Configured(name, table)
	return headless.New(p, opencode{p}), nil
}

func (o opencode) Invoke(r backend.Request) (headless.Invocation, error) {
	// A title saves the call that would make one up.
	call := headless.Invocation{
		Args:    []string{"run", "--format=json", "--title=Coppice task"},
		Message: r.Message(r.ShellAdvice()), StateDirs: stateDirs(o.Program),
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
		return call, nil
	}
	call.Set("agent", cmp.Or(r.Agent, ownAgent))
	rules, err := denying(r)
	if err == nil {
		call.Env, call.Warnings, err = posture(o.Program, r, rules)
	}
	return call, err
}

func stateDirs(p backend.Program) []string {
	own := func(variable, underHome string) string {
		return filepath.Join(p.Place(variable, underHome), "opencode")
	}
	return []string{own("XDG_DATA_HOME", ".local/share"), own("XDG_STATE_HOME", ".local/state"), own("XDG_CACHE_HOME", ".cache"), own("XDG_CONFIG_HOME", ".config")}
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
