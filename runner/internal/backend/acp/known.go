package acp

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/agy"
	"github.com/coppice/coppice/runner/internal/backend/claude"
	"github.com/coppice/coppice/runner/internal/backend/gemini"
	"github.com/coppice/coppice/runner/internal/backend/opencode"
)

// This file has what differs between the agents that Coppice knows by name.

// identify guesses the agent from its command line, which may start a launcher or an adapter.
func identify(argv []string) agentconfig.Agent {
	for _, word := range argv {
		for _, known := range []agentconfig.Agent{
			agentconfig.OpenCode, agentconfig.Gemini, agentconfig.Claude, agentconfig.Codex, agentconfig.Agy,
		} {
			if strings.HasPrefix(filepath.Base(word), string(known)) {
				return known
			}
		}
		if strings.HasPrefix(word, "--model") || word == "-m" {
			break // a model's name says nothing of the agent
		}
	}
	return agentconfig.AnyAgent
}

func (a agent) stateDirs() []string {
	switch a.kind {
	case agentconfig.Agy:
		return agy.StateDirs()
	case agentconfig.OpenCode:
		return a.XDGDirs("opencode")
	case agentconfig.Gemini:
		return []string{gemini.Home(a.Program)}
	case agentconfig.Claude:
		return claude.StateDirs(a.Program)
	}
	return a.UsualDirs()
}

func (a agent) credential() string {
	switch a.kind {
	case agentconfig.Agy:
		return agy.Credential(a.Program)
	case agentconfig.Gemini:
		return gemini.Credential(a.Program)
	}
	return "the agent's own choice"
}

// prepare sets OpenCode and the Gemini CLI to ask, where they would otherwise just act.
func (a agent) prepare(ctx context.Context, r backend.Request) (opencode.Setup, error) {
	switch a.kind {
	case agentconfig.OpenCode:
		return opencode.Prepare(ctx, a.Program, r, true)
	case agentconfig.Gemini:
		return opencode.Setup{Env: gemini.TrustEnv(r), Credential: a.credential()}, gemini.WritePolicy(a.Program, r, true)
	}
	return opencode.Setup{Credential: a.credential()}, nil
}

// refuseUntrusted refuses a repository with untrusted hooks or MCP servers, since the protocol cannot turn
// those off. OpenCode can, except for plugins.
func (a agent) refuseUntrusted(r backend.Request) error {
	if a.kind == agentconfig.OpenCode {
		return opencode.Refusal(a.Program, r)
	}
	return r.RepoConfig.For(a.kind).Refusal(a.Name)
}

// isGeminiCLI is false for an adapter, which may reject the CLI's flags.
func (a agent) isGeminiCLI() bool {
	return a.kind == agentconfig.Gemini && slices.ContainsFunc(a.Args, a.serves)
}

// opensFolders reports whether the agent's flags or config open the task's folders, so that the protocol need not.
func (a agent) opensFolders() bool { return a.kind == agentconfig.OpenCode || a.isGeminiCLI() }

// argsFor adds the Gemini CLI's flags for the policy.
func (a agent) argsFor(r backend.Request) ([]string, error) {
	if !a.isGeminiCLI() {
		return a.Args, nil
	}
	folders, err := gemini.FolderArgs(a.Program, r)
	if err != nil {
		return nil, err
	}
	policies, err := gemini.PolicyArgs(a.Program, r)
	return slices.Concat(a.Args, folders, policies), err
}
