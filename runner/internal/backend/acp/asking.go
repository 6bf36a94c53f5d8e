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

// A twoWay is an agent that cannot ask when it runs headless, and so takes the turns that may ask over the protocol.
// A conversation goes on from either mode in the other.
type twoWay struct {
	backend.Backend
	backend.Attacher
	asking agent
}

func newTwoWay(headless backend.Backend, asking agent) twoWay {
	attacher, _ := headless.(backend.Attacher) // every headless back end is one
	return twoWay{headless, attacher, asking}
}

// NewGemini returns the back end that runs the Gemini CLI.
func NewGemini(c config.Config, name string, table config.Backend) backend.Backend {
	p := gemini.Program(name, table)
	p.Args = slices.Concat([]string{"--acp", "--skip-trust"}, p.Args)
	return newTwoWay(gemini.New(c, name, table), agent{p, agentconfig.Gemini})
}

// NewOpenCode returns the back end that runs OpenCode.
func NewOpenCode(c config.Config, name string, table config.Backend) backend.Backend {
	p := opencode.Program(name, table)
	p.Args = slices.Concat([]string{"acp"}, p.Args)
	return newTwoWay(opencode.New(c, name, table), agent{p, agentconfig.OpenCode})
}

// mayAsk is false under auto_approve, since neither agent has a tool for questions.
func mayAsk(r backend.Request) bool { return r.Ask && !r.AutoApprove }

func (t twoWay) Plan(ctx context.Context, r backend.Request) (backend.Plan, error) {
	plan, err := t.Backend.Plan(ctx, r)
	switch {
	case err != nil, !mayAsk(r):
		return plan, err
	case r.MaxTokens > 0:
		return plan, task.Invalid("max_tokens", "%s counts no tokens during a turn in which it can ask", t.asking.Name).
			Give("ask", "false", "to keep the limit")
	}
	return t.asking.Plan(ctx, r)
}

func (t twoWay) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	if !mayAsk(r) {
		return t.Backend.Run(ctx, r, host).WithReset()
	}
	if _, err := t.Plan(ctx, r); err != nil {
		return backend.Failure(task.SetupFailed, err)
	}
	return t.asking.Run(ctx, r, host)
}
