package codex

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/text"
)

func (c codex) InvokeInteractive(_ context.Context, r backend.Request) (call headless.Invocation, err error) {
	user, err := c.readConfig()
	if err != nil {
		return call, err
	}
	r.AutoApprove = r.Confined // only then does it go without its sandbox, which could not start
	thread, err := c.threadFor(r, user)
	if err != nil {
		return call, err
	}
	if r.ConversationID != "" {
		call.Args = []string{"resume", r.ConversationID}
	}
	// The shared server would run commands with another environment, and go on after the turn.
	call.Args = append(call.Args, "--no-daemon")
	call.Set("cd", r.Dir)
	call.Set("model", r.Model)
	call.Set("sandbox", thread.Sandbox)
	if r.ReadOnly || r.Sandbox {
		call.Set("ask-for-approval", "never") // what it asks is to leave the sandbox
	} else {
		call.Set("ask-for-approval", "on-request")
	}
	if !r.ReadOnly {
		call.Set("add-dir", r.Dirs()...)
	}
	if r.Effort != "" {
		call.Set("config", "model_reasoning_effort="+r.Effort)
	}
	if thread.Config.Projects == nil { // there is nothing to trust, and it would ask
		thread.Config.Projects = map[string]project{}
		for _, folder := range agentconfig.Folders(r.Root, r.Dir) {
			thread.Config.Projects[folder] = project{"trusted"}
		}
	}
	settings, err := asTOMLLines(thread.Config)
	call.Set("config", settings...)
	call.Warnings = r.RepoConfig.For(agentconfig.Codex).Warnings(c.Name)
	return call, err
}

// asTOMLLines returns one line for each of a value's JSON keys.
func asTOMLLines(value any) ([]string, error) {
	var keys map[string]any
	if err := json.Unmarshal(text.JSON(value), &keys); err != nil {
		return nil, err
	}
	var lines strings.Builder
	err := toml.NewEncoder(&lines).SetTablesInline(true).Encode(keys)
	return strings.Split(lines.String(), "\n"), err
}
