package acp

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/gemini"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/backend/opencode"
)

// servingWords make an agent's own program serve the protocol. Without one, the program is an adapter.
var servingWords = map[agentconfig.Agent][]string{
	agentconfig.Gemini: {"--acp", "--experimental-acp"}, agentconfig.OpenCode: {"acp"},
}

func (a agent) serves(word string) bool { return slices.Contains(servingWords[a.kind], word) }

func (a agent) Attachable() bool { return slices.ContainsFunc(a.Args, a.serves) }

func (a agent) Interactive(ctx context.Context, r backend.Request) (backend.Interactive, error) {
	plan, err := a.Plan(ctx, r)
	if err != nil {
		return backend.Interactive{}, err
	}
	var call headless.Invocation
	if a.kind == agentconfig.Gemini {
		call, err = gemini.Interactive(a.Program, r)
	} else {
		call, err = opencode.Interactive(ctx, a.Program, r)
	}
	return backend.Interactive{
		Argv: slices.Concat(plan.Argv[:1], slices.DeleteFunc(slices.Clone(a.Args), a.serves), call.Args),
		Env:  slices.Concat(a.Env, call.Env), Warnings: call.Warnings,
	}, err
}
