// Package codex runs the Codex CLI through its app server, which, unlike codex exec, asks before a command
// leaves its sandbox and gives its errors a kind. It may import backend and headless, and no other agent.
package codex

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
)

type codex struct {
	backend.Program
	cacheDir string
}

// New returns the back end that a config table describes.
func New(c config.Config, name string, table config.Backend) backend.Backend {
	p := backend.Program{
		Bin: "codex", Install: "npm install -g @openai/codex", SignIn: "Run codex login in a terminal, then try again",
		Lacks: []string{"mode", "agent", "project"},
	}.Configured(name, table)
	return headless.New(p, codex{p, filepath.Join(c.Home, "cache")})
}

func (c codex) Invoke(r backend.Request) (headless.Invocation, error) {
	call := headless.Invocation{Args: []string{"app-server"}, Plan: backend.Plan{
		StateDirs: []string{c.home()}, Warnings: r.RepoConfig.For(agentconfig.Codex).Warnings(c.Name),
		// Its sandbox cannot start under Landlock.
		Guard: task.GuardSandbox, Unconfinable: true,
		Steers: true, Forks: true,
	}}
	if r.Confined && !r.ReadOnly && (!r.AutoApprove || r.Sandbox) {
		return call, task.Invalid("confine",
			"the sandbox of %s cannot start inside it, and every edit would fail; leave it out", c.Name).
			Give("auto_approve", "true", "and ask for no sandbox, so that confinement replaces that sandbox")
	}
	if c.Variable(keyVariable) != "" {
		call.Set("config", "cli_auth_credentials_store=ephemeral") // the key must not replace the saved sign-in
	}
	return call, nil
}

func (c codex) Models(ctx context.Context, dir string) (models []backend.Model, err error) {
	out, err := c.Ask(ctx, dir, "", "debug", "models")
	if err != nil {
		return nil, err
	}
	var catalogue struct {
		Models []struct {
			Slug       string `json:"slug"`
			Name       string `json:"display_name"`
			Visibility string `json:"visibility"`
			Levels     []struct {
				Effort string `json:"effort"`
			} `json:"supported_reasoning_levels"`
		} `json:"models"`
	}
	if err := headless.Decode([]byte(out), &catalogue); err != nil {
		return nil, fmt.Errorf("read the models of %s: %w", c.Name, err)
	}
	for _, m := range catalogue.Models {
		model := backend.Model{ID: m.Slug, Label: m.Name, Efforts: []string{}}
		for _, level := range m.Levels {
			model.Efforts = append(model.Efforts, level.Effort)
		}
		if m.Visibility != "hide" {
			models = append(models, model)
		}
	}
	return models, nil
}

// InspectAccount never reports Codex as signed out, since another provider's key needs no login.
func (c codex) InspectAccount(ctx context.Context, found *backend.Inspection) error {
	var saved struct {
		Mode string `json:"auth_mode"`
	}
	_ = config.ReadJSON(filepath.Join(c.home(), "auth.json"), &saved)
	account := strings.Replace(saved.Mode, "apikey", "apiKey", 1)
	if _, err := c.Ask(ctx, os.TempDir(), "", "login", "status"); err == nil {
		found.SignedIn, account = new(true), cmp.Or(account, "the sign-in of codex login")
	}
	user, err := c.readConfig()
	found.Credential = c.credential(user, user.Provider, account)
	if key := user.Providers[user.Provider].Variable; key != "" && c.Variable(key) == "" {
		return fmt.Errorf("the provider %s takes its key from %s, which is not set", user.Provider, key)
	}
	return err
}
