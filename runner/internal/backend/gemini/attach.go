package gemini

import (
	"context"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
)

func (g gemini) InvokeInteractive(_ context.Context, r backend.Request) (headless.Invocation, error) {
	return Interactive(g.Program, r)
}

// Interactive returns the flags that open the CLI for a person.
func Interactive(p backend.Program, r backend.Request) (call headless.Invocation, err error) {
	call.Args, call.Env = []string{"--skip-trust"}, TrustEnv(r)
	call.Warnings = r.RepoConfig.For(agentconfig.Gemini).Warnings(p.Name)
	call.Set("resume", r.ConversationID)
	call.Set("model", r.Model)
	call.Set("include-directories", r.Dirs()...)
	if r.Sandbox {
		call.Set("sandbox", "true")
	}
	if !r.ReadOnly {
		return call, nil
	}
	call.Set("approval-mode", "default")
	policies, err := PolicyArgs(p, r)
	if err != nil {
		return call, err
	}
	call.Args = append(call.Args, policies...)
	return call, WritePolicy(p, r, false)
}
