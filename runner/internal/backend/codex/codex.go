// Package codex runs the Codex CLI headless.
package codex

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/config"
)

type codex struct{ backend.Program }

// New returns the back end that a config table describes.
func New(_ config.Config, name string, table config.Backend) (backend.Backend, error) {
	p := backend.Program{
		Bin: "codex", Install: "npm install -g @openai/codex", SignIn: "Run codex login in a terminal, then try again",
	}.Configured(name, table)
	return headless.New(p, codex{p}), nil
}

// Codex reads files through its shell, so it is not told to avoid that.
const advice = "Your shell commands run in a sandbox. One that it stops cannot be approved, so work around it or say so."

// Invoke needs no rule for allow_commands: Codex runs any command in its sandbox unasked.
func (c codex) Invoke(r backend.Request) (headless.Invocation, error) {
	call := headless.Invocation{
		Args: []string{"exec", "--json", "--skip-git-repo-check"}, Last: []string{"-"},
		Message: r.Message(advice), StateDirs: []string{c.Place("CODEX_HOME", ".codex")},
	}
	if err := r.Refuse(c.Name, "mode", "agent", "project", "max_tokens"); err != nil {
		return call, err
	}
	if r.Confined && (!r.AutoApprove || r.Sandbox) {
		return call, fmt.Errorf("confine: the sandbox of %s cannot start inside it, and every edit would fail; leave it out, or pass auto_approve without sandbox so that it replaces that sandbox", c.Name)
	}
	// Without this, a resumed turn edits the folder that the conversation began in.
	call.Set("cd", r.Dir)
	call.Set("model", r.Model)
	if r.Effort != "" {
		call.Set("config", "model_reasoning_effort="+r.Effort)
	}
	switch {
	case r.ReadOnly:
		// It can read everywhere, and an added folder would be one to write. A rule
		// that allows a command runs it outside the sandbox.
		call.Args = append(call.Args, "--sandbox=read-only", "--ignore-rules", "--config=approval_policy=never")
	case r.AutoApprove && !r.Sandbox:
		call.Args, call.Message = append(call.Args, "--dangerously-bypass-approvals-and-sandbox"), r.Message("")
	default:
		call.Args = append(call.Args, "--sandbox=workspace-write", "--config=approval_policy=never")
		call.Set("add-dir", r.Dirs()...)
		if slices.ContainsFunc(r.AllowCommands, func(prefix string) bool { return prefix == "*" || strings.HasPrefix(prefix+" ", "git ") }) {
			call.Warnings = []string{"allow_commands: " + c.Name + " runs them in its sandbox, where git cannot write and there is no network; auto_approve lifts that"}
		}
	}
	if r.ConversationID != "" {
		call.Last = []string{"resume", "--", r.ConversationID, "-"}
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

func (codex) Agents(context.Context, string) (string, error) { return "", nil }

// Inspect cannot tell that Codex is signed out, since another provider's key needs no login.
func (c codex) Inspect(ctx context.Context) backend.Inspection {
	found := c.Program.Inspect(ctx)
	if _, err := c.Ask(ctx, os.TempDir(), "", "login", "status"); err == nil {
		found.SignedIn = new(true)
	}
	return found
}
