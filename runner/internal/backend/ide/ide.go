// Package ide works through the language server of a running Antigravity IDE. Its protocol is private, and
// docs/backends.md gives Google's terms. It may import backend and headless, and no other agent.
package ide

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const credential = "the IDE's sign-in"

type ide struct {
	backend.Program
	enabled bool
	// configPath is for the hint, and worktrees is the folder of all tasks' worktrees.
	configPath, worktrees string
	candidates            func(context.Context) []candidate
}

// New returns the back end that a config table describes.
func New(c config.Config, name string, table config.Backend) backend.Backend {
	p := backend.Program{
		SignIn: "Sign in to the IDE, and check ANTIGRAVITY_CSRF if you set it",
		Lacks:  []string{"effort", "mode", "agent", "project", "add_dirs", "sandbox", "confine"},
	}.Configured(name, table)
	return ide{p, table.Enabled, c.Path, config.Resolve(filepath.Join(c.Home, "worktrees")), runningServers}
}

// Locate only says whether the back end is enabled.
func (i ide) Locate() (string, error) {
	if !i.enabled {
		return "", task.Invalid("backend", "%[1]s is off, since Google's terms may forbid it; read its part of the "+
			"manual, then put enabled = true under [backends.%[1]s] in %s", i.Name, i.configPath)
	}
	return i.Name, nil
}

func (i ide) Plan(ctx context.Context, r backend.Request) (backend.Plan, error) {
	s, _, err := i.prepare(ctx, r)
	return backend.Plan{Argv: []string{"POST", s.url}, Unconfinable: true}, err
}

func (i ide) prepare(ctx context.Context, r backend.Request) (s server, model string, err error) {
	if err := i.Check(r); err != nil {
		return s, "", err
	}
	if err := r.RepoConfig.For(agentconfig.Agy).Refusal(i.Name); err != nil {
		return s, "", err
	}
	if s, err = i.find(ctx, r.Dir, r.Root); err != nil {
		return s, "", err
	}
	models, err := s.models(ctx)
	if err != nil {
		return s, "", err
	}
	model, err = choose(models, r.Model)
	return s, model, err
}

func (i ide) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	s, model, err := i.prepare(ctx, r)
	if err != nil {
		return backend.Failure(reasonFor(err), err)
	}
	active, stop := host.StartTimeLimits()
	defer stop()
	c := &cascade{server: s, request: r, host: host, model: model, active: active}
	c.recorder = backend.NewRecorder(i.Program, r, host, func() {})
	if err := c.converse(ctx); err != nil {
		c.recorder.Fail(reasonFor(err), err.Error())
		c.cancel(context.WithoutCancel(ctx))
	}
	return c.recorder.Outcome(nil).WithReset()
}

// Models takes any of the user's IDEs if none has dir open: the account is the same.
func (i ide) Models(ctx context.Context, dir string) ([]backend.Model, error) {
	s, err := i.find(ctx, dir, "")
	if s.url == "" {
		return nil, err
	}
	return s.models(ctx)
}

func (s server) models(ctx context.Context) (models []backend.Model, err error) {
	type list struct {
		Configs []struct {
			Label  string `json:"label"`
			Choice struct {
				Model string `json:"model"`
			} `json:"modelOrAlias"`
		} `json:"clientModelConfigs"`
	}
	var status struct {
		User struct {
			Models list `json:"cascadeModelConfigData"`
		} `json:"userStatus"`
	}
	// Some builds have no models in the status, or no such call, and list them through the second.
	statusErr := s.call(ctx, "GetUserStatus", struct{}{}, &status)
	if len(status.User.Models.Configs) == 0 {
		if err := s.call(ctx, "GetCascadeModelConfigData", struct{}{}, &status.User.Models); err != nil {
			return nil, errors.Join(statusErr, err)
		}
	}
	for _, m := range status.User.Models.Configs {
		if m.Choice.Model != "" {
			models = append(models, backend.Model{ID: m.Choice.Model, Label: m.Label})
		}
	}
	return models, nil
}

var word = text.Pattern(`[a-z0-9.]+`)

// choose takes an id, a label, or words that only one label has, such as gemini-high. The IDE's ids change
// between builds, so none is built in. It never falls back on another model.
func choose(models []backend.Model, wanted string) (string, error) {
	var labels, fitting []string
	words, id := word().FindAllString(strings.ToLower(wanted), -1), ""
	for _, m := range models {
		if m.ID == wanted || wanted != "" && strings.EqualFold(m.Label, wanted) {
			return m.ID, nil
		}
		has := word().FindAllString(strings.ToLower(m.Label), -1)
		labels = append(labels, m.Label)
		if len(words) > 0 && !slices.ContainsFunc(words, func(w string) bool { return !slices.Contains(has, w) }) {
			id, fitting = m.ID, append(fitting, m.Label)
		}
	}
	switch {
	case len(fitting) == 1:
		return id, nil
	case len(fitting) > 1:
		return "", task.Invalid("model", "%q fits several: %s", wanted, strings.Join(fitting, ", "))
	}
	return "", task.Invalid("model", "the IDE needs one of these, not %q: %s", wanted, strings.Join(labels, ", "))
}

func (i ide) Inspect(ctx context.Context) backend.Inspection {
	_, err := i.Models(ctx, "")
	return backend.Inspection{Found: i.enabled && !errors.Is(err, backend.ErrNotInstalled), Credential: credential}.
		WithListing(err)
}
