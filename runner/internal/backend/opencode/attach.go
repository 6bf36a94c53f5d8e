package opencode

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
)

func (o opencode) InvokeInteractive(ctx context.Context, r backend.Request) (headless.Invocation, error) {
	return Interactive(ctx, o.Program, r)
}

// Interactive returns the flags that open OpenCode for a person.
func Interactive(ctx context.Context, p backend.Program, r backend.Request) (call headless.Invocation, err error) {
	call.Set("session", r.ConversationID)
	call.Set("model", r.Model)
	call.Set("agent", r.Agent)
	if r.ReadOnly {
		call.Set("agent", ownAgent)
	}
	r.AutoApprove = !r.ReadOnly // so Prepare adds no rule and no gate, and the user's own config decides
	setup, err := Prepare(ctx, p, r, false)
	call.Env = slices.DeleteFunc(setup.Env, func(variable string) bool { return slices.Contains(logging, variable) })
	call.Warnings = setup.Warnings
	return call, err
}
