package agy

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
)

func (agy) Attachable() bool { return true }

func (a agy) Interactive(ctx context.Context, r backend.Request) (backend.Interactive, error) {
	if err := r.RepoConfig.For(agentconfig.Agy).Refusal(a.Name); err != nil {
		return backend.Interactive{}, err
	}
	c, err := a.probe(ctx)
	if err != nil {
		return backend.Interactive{}, err
	}
	user, err := readSettings(a.Program)
	if err != nil {
		return backend.Interactive{}, err
	}
	var call headless.Invocation
	call.Set("conversation", r.ConversationID)
	call.Set("agent", r.Agent)
	call.Set("model", r.Model)
	call.Set("project", r.Project)
	call.Set("add-dir", r.Dir)
	if r.Sandbox {
		call.Args = append(call.Args, "--sandbox")
	}
	args := a.Args
	if r.ReadOnly && c.has("settings") {
		args, r.AutoApprove = user.args, false
		call.Set("settings", settingsPath(r))
		err = backend.WriteAtomically(settingsPath(r), user.flagWith(settingsFor(r.Policy, r.Sandbox, user.Permissions)), 0o600)
	} else if r.ReadOnly {
		call.Set("mode", "plan")
	}
	return backend.Interactive{Argv: slices.Concat([]string{c.path}, args, call.Args), Env: a.Env}, err
}
