// Package registry finds back ends by name. It is the only package that may import all of them.
package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/acp"
	"github.com/coppice/coppice/runner/internal/backend/agy"
	"github.com/coppice/coppice/runner/internal/backend/claude"
	"github.com/coppice/coppice/runner/internal/backend/codex"
	"github.com/coppice/coppice/runner/internal/backend/command"
	"github.com/coppice/coppice/runner/internal/backend/geminiapi"
	"github.com/coppice/coppice/runner/internal/backend/ide"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/task"
)

// Exec is the name of the back end that runs one shell command from the CLI.
const Exec = "command"

const ideType = "antigravity-ide"

// Traits are what can be known of a back end without opening it.
type Traits struct {
	// PromptBytes is how many bytes of files fit in one prompt, leaving space for the instructions.
	PromptBytes int
	// InCheckout says that it gains nothing from a task's worktree, or cannot use one.
	InCheckout bool
	// PromptOnly says that it sees only the prompt.
	PromptOnly bool
	// NoPolicy says that no policy applies: it is a plain command, or has no tools.
	NoPolicy bool
	// Agent is whose config it reads from a repository.
	Agent agentconfig.Agent
}

// types has one line for each type of back end.
var types = map[string]struct {
	build  func(config.Config, string, config.Backend) backend.Backend
	traits Traits
}{
	"agy":        {agy.New, Traits{PromptBytes: 110_000, Agent: agentconfig.Agy}},
	"agy-acp":    {acp.NewAgy, Traits{PromptBytes: 110_000, Agent: agentconfig.Agy}},
	"claude":     {claude.New, Traits{PromptBytes: 300_000, Agent: agentconfig.Claude}},
	"codex":      {codex.New, Traits{PromptBytes: 300_000, Agent: agentconfig.Codex}},
	"gemini":     {acp.NewGemini, Traits{PromptBytes: 300_000, Agent: agentconfig.Gemini}},
	"opencode":   {acp.NewOpenCode, Traits{PromptBytes: 300_000, Agent: agentconfig.OpenCode}},
	"acp":        {acp.New, Traits{PromptBytes: 300_000}},
	"gemini-api": {geminiapi.New, Traits{PromptBytes: 900_000, InCheckout: true, PromptOnly: true, NoPolicy: true}},
	ideType:      {ide.New, Traits{PromptBytes: 110_000, InCheckout: true, Agent: agentconfig.Agy}},
	Exec:         {command.New, Traits{PromptBytes: 300_000, NoPolicy: true}},
}

// TraitsOf returns a back end's traits, or the default one's for "". An unknown name gets those of a command.
func TraitsOf(c config.Config, name string) Traits {
	name = cmp.Or(strings.TrimSpace(name), c.DefaultBackend)
	return cmp.Or(types[cmp.Or(c.Backends[name].Type, name)].traits, types[Exec].traits)
}

// needsArgv reports whether a type has no program of its own, so that a config must name one.
// Every other type is also a built-in back end of the same name.
func needsArgv(kind string) bool { return kind == Exec || kind == "acp" }

// Open returns the named back end, or one that runs the shell command exec.
func Open(c config.Config, name, exec string) (backend.Backend, error) {
	table := c.Backends[name]
	if exec != "" {
		table = config.Backend{Type: Exec, Argv: []string{"sh", "-c", "--", exec}}
	} else if !slices.Contains(Names(c), name) {
		return nil, fmt.Errorf("there is no back end %q: use %s, or add [backends.%s] to %s",
			name, strings.Join(Names(c), ", "), name, c.Path)
	}
	kind := cmp.Or(table.Type, name)
	registered, known := types[kind]
	if !known {
		return nil, fmt.Errorf("type must be one of %s, not %q",
			strings.Join(slices.Sorted(maps.Keys(types)), ", "), table.Type)
	}
	if err := checkTable(kind, table); err != nil {
		return nil, err
	}
	return registered.build(c, name, table), nil
}

// Split takes "name" or "name:model" apart. A model may hold colons of its own.
func Split(choice string) (name, model string) {
	name, model, _ = strings.Cut(choice, ":")
	return strings.TrimSpace(name), strings.TrimSpace(model)
}

// Names lists the back ends that a call can name.
func Names(c config.Config) []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(types)), needsArgv)
	names = slices.AppendSeq(names, maps.Keys(c.Backends))
	slices.Sort(names)
	return slices.Compact(names)
}

// Check finds mistakes in the config's back ends.
func Check(c config.Config) error {
	if err := policy.CheckCommands(c.AllowCommands); err != nil {
		return fmt.Errorf("%s: %w", config.Where(c.Path, "allow_commands"), err)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Backends)) {
		if name == "" || strings.ContainsAny(name, ": ") {
			return fmt.Errorf("%s: backends: %q cannot be a name, which has no colon or space",
				config.Where(c.Path, "backends", name), name)
		}
		if _, err := Open(c, name, ""); err != nil {
			return fmt.Errorf("%s: backends.%s: %w", config.Where(c.Path, "backends", name), name, err)
		}
	}
	if _, err := Open(c, c.DefaultBackend, ""); err != nil {
		return fmt.Errorf("%s: %w", c.BackendSource(), err)
	}
	return nil
}

// Advise adds the other installed back ends to the error for an agent that is not installed.
func Advise(c config.Config, err error) error {
	if !errors.Is(err, backend.ErrNotInstalled) {
		return err
	}
	others := slices.DeleteFunc(Names(c), func(other string) bool {
		agent, err := Open(c, other, "")
		if err != nil {
			return true
		}
		_, err = agent.Locate()
		return err != nil
	})
	if len(others) == 0 {
		return fmt.Errorf("%w. Or install another agent, or make any program a back end in %s", err, c.Path)
	}
	return task.Refuse(task.RefusedFailed, "%w", err).Give("backend", "", "to use one of: "+strings.Join(others, ", "))
}
