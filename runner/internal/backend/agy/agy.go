// Package agy runs the Antigravity CLI headless; docs/backends.md lists the quirks that it works around.
// It may import backend and headless, and no other agent.
package agy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

type agy struct {
	backend.Program
	cacheDir string
}

// New returns the back end that runs AGY_BIN.
func New(c config.Config, name string, table config.Backend) backend.Backend {
	program := backend.Program{Bin: c.AgyBin, Install: Install, SignIn: signInAdvice}
	return agy{Program: program.Configured(name, table), cacheDir: filepath.Join(c.Home, "cache")}
}

// Install is what to do about an agy that is not found.
const Install = "install the Antigravity CLI and run it once to sign in, or set AGY_BIN to its path"

func (a agy) Plan(ctx context.Context, r backend.Request) (backend.Plan, error) {
	cli, err := a.probe(ctx)
	if err != nil {
		return backend.Plan{}, err
	}
	call, err := cli.invocation(r, true, func(int) string { return "" })
	return call.Plan, err
}

// StateDirs returns where agy keeps its own files.
func StateDirs() (dirs []string) {
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".gemini"), filepath.Join(home, ".config", "antigravity"))
	}
	if cache, err := os.UserCacheDir(); err == nil {
		dirs = append(dirs, cache)
	}
	return dirs
}

var effortRejected = text.Pattern(`--effort is not supported|conflicts with --effort|` +
	`invalid model selection.*--effort "\w`)

func (a agy) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	cli, err := a.probe(ctx)
	if err != nil {
		return backend.Failure(task.Crashed, err)
	}
	outcome, began := cli.attempt(ctx, r, host, true)
	if r.Effort == "" && !began && ctx.Err() == nil && effortRejected().MatchString(outcome.Error) {
		host.Emit(backend.Note{Text: "the model did not take the default effort; trying without"})
		outcome, _ = cli.attempt(ctx, r, host, false)
	}
	return outcome
}

// attempt runs agy once. began says whether it got as far as opening a conversation.
func (c cli) attempt(
	ctx context.Context, r backend.Request, host backend.Host, defaultEffort bool,
) (outcome backend.Outcome, began bool) {
	call, err := c.invocation(r, defaultEffort, func(room int) string { return Outline(ctx, r, host, room) })
	if err != nil {
		return backend.Failure(task.SetupFailed, err), false
	}
	if call.settings != nil {
		if err := backend.WriteAtomically(settingsPath(r), call.settings, 0o600); err != nil {
			return backend.Failure(task.SetupFailed, err), false
		}
	}
	if !c.has("settings") {
		r.NoHintFor = "allow_commands"
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := newStream(r, Credential(c.Program), host.Emit, stop)
	exit, err := host.Exec(ctx,
		backend.Process{Argv: call.Argv, Env: c.Env, Stdin: strings.NewReader(call.stdin), Output: s.read})
	if err != nil {
		return backend.Failure(task.Crashed, fmt.Errorf("cannot start %s: %w", c.path, err)), false
	}
	return s.outcome(exit), s.began
}

func (a agy) Models(ctx context.Context, dir string) (models []backend.Model, err error) {
	listing, err := a.Ask(ctx, dir, "", "models")
	for line := range strings.Lines(listing) {
		// Early versions print only labels, which --model takes too.
		if id, label, _ := strings.Cut(line, "\t"); strings.TrimSpace(id) != "" && !strings.HasPrefix(id, "Fetching ") {
			models = append(models, backend.Model{ID: strings.TrimSpace(id), Label: strings.TrimSpace(label)})
		}
	}
	return models, err
}

func (a agy) Agents(ctx context.Context, dir string) (string, error) {
	return a.Ask(ctx, dir, "", "agents")
}
