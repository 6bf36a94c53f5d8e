package acp

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/gemini"
	"github.com/coppice/coppice/runner/internal/backend/opencode"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
)

// A dualMode is an agent that cannot ask when it runs headless. Its turns that may ask use the protocol instead.
// A conversation that began in either mode can go on in the other.
type dualMode struct {
	backend.Backend
	backend.Attacher
	asking agent
}

func newDualMode(headless backend.Backend, asking agent) dualMode {
	attacher, _ := headless.(backend.Attacher) // every headless back end is one
	return dualMode{headless, attacher, asking}
}

// NewGemini returns the back end that runs the Gemini CLI.
func NewGemini(c config.Config, name string, table config.Backend) backend.Backend {
	p := gemini.Program(name, table)
	p.Args = slices.Concat([]string{"--acp", "--skip-trust"}, p.Args)
	return newDualMode(gemini.New(c, name, table), agent{p, agentconfig.Gemini})
}

// NewOpenCode returns the back end that runs OpenCode.
func NewOpenCode(c config.Config, name string, table config.Backend) backend.Backend {
	p := opencode.Program(name, table)
	p.Args = slices.Concat([]string{"acp"}, p.Args)
	return newDualMode(opencode.New(c, name, table), agent{p, agentconfig.OpenCode})
}

// mayAsk is false under auto_approve, since neither agent has a tool for questions.
func mayAsk(r backend.Request) bool { return r.Ask && !r.AutoApprove }

func (d dualMode) Plan(ctx context.Context, r backend.Request) (backend.Plan, error) {
	plan, err := d.Backend.Plan(ctx, r)
	switch {
	case err != nil, !mayAsk(r):
		return plan, err
	case r.MaxTokens > 0:
		return plan, task.Invalid("max_tokens", "%s counts no tokens during a turn in which it can ask", d.asking.Name).
			Give("ask", "false", "to keep the limit")
	}
	return d.asking.Plan(ctx, r)
}

func (d dualMode) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	if !mayAsk(r) {
		return d.Backend.Run(ctx, r, host).WithReset()
	}
	if _, err := d.Plan(ctx, r); err != nil {
		return backend.Failure(task.SetupFailed, err)
	}
	return d.asking.Run(ctx, r, host)
}
