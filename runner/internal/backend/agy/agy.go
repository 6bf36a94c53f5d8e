// Package agy runs the Antigravity CLI headless. docs/backends.md says which of
// its habits the code works around.
package agy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

type agy struct {
	bin      string
	cacheDir string
}

// New returns the back end that runs AGY_BIN.
func New(c config.Config, _ string, table config.Backend) (backend.Backend, error) {
	if table.Argv != nil {
		return nil, errors.New(`argv is for type = "command"`)
	}
	return agy{bin: c.AgyBin, cacheDir: filepath.Join(c.Home, "cache")}, nil
}

func (a agy) Plan(ctx context.Context, r backend.Request) (backend.Plan, error) {
	cli, err := a.probe(ctx)
	if err != nil {
		return backend.Plan{}, err
	}
	call, err := cli.invocation(r, true)
	return backend.Plan{Argv: call.argv, StateDirs: stateDirs(), Warnings: call.warnings}, err
}

func stateDirs() (dirs []string) {
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".gemini"), filepath.Join(home, ".config", "antigravity"))
	}
	if cache, err := os.UserCacheDir(); err == nil {
		dirs = append(dirs, cache)
	}
	return dirs
}

var effortRejected = regexp.MustCompile(`--effort is not supported|conflicts with --effort|invalid model selection.*--effort "\w`)

func (a agy) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	cli, err := a.probe(ctx)
	if err != nil {
		return backend.Failure(task.Crashed, err)
	}
	outcome, began := cli.attempt(ctx, r, host, true)
	if r.Effort == "" && !began && ctx.Err() == nil && effortRejected.MatchString(outcome.Error) {
		host.Emit(backend.Note{Text: "the model did not take the default effort; trying without"})
		outcome, _ = cli.attempt(ctx, r, host, false)
	}
	return outcome
}

func (c cli) attempt(ctx context.Context, r backend.Request, host backend.Host, defaultEffort bool) (outcome backend.Outcome, began bool) {
	call, err := c.invocation(r, defaultEffort)
	if err != nil {
		return backend.Failure(task.Crashed, err), false
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := newStream(r.ConversationID, host.Emit, stop)
	exit, err := host.Exec(ctx, call.argv, strings.NewReader(call.stdin), s.read)
	if err != nil {
		return backend.Failure(task.Crashed, fmt.Errorf("cannot start %s: %w", c.path, err)), false
	}
	outcome = s.outcome(exit)
	if outcome.Reason == task.Denied {
		outcome.Remedy = c.remedy(outcome.Denied)
	}
	return outcome, s.began
}

func (a agy) Models(ctx context.Context, dir string) (listing string, ids []string, err error) {
	listing, err = a.list(ctx, dir, "models")
	for line := range strings.Lines(listing) {
		// Early versions print only labels, which --model takes too.
		if id, _, _ := strings.Cut(line, "\t"); strings.TrimSpace(id) != "" && !strings.HasPrefix(id, "Fetching ") {
			ids = append(ids, strings.TrimSpace(id))
		}
	}
	return listing, ids, err
}

func (a agy) Agents(ctx context.Context, dir string) (string, error) {
	return a.list(ctx, dir, "agents")
}

func (a agy) list(ctx context.Context, dir, what string) (string, error) {
	path, err := a.locate()
	if err != nil {
		return "", err
	}
	stdout, stderr, err := proc.Ask(ctx, dir, worktree.Environ(), path, what)
	if err == nil {
		return strings.TrimSpace(stdout), nil
	}
	words := text.Line(stderr+stdout, 1000)
	if signedOut.MatchString(words) {
		words += ". " + signInAdvice
	}
	return "", fmt.Errorf("agy %s: %w: %s", what, err, words)
}
