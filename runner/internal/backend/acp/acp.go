// Package acp runs any agent that speaks the Agent Client Protocol. Coppice is the client, and answers
// each request for permission from the task's policy, or else asks the host. It may import the agents that it
// knows by name.
package acp

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/agy"
	"github.com/coppice/coppice/runner/internal/backend/opencode"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

type agent struct {
	backend.Program
	kind agentconfig.Agent
}

var lacks = []string{"mode", "agent", "project", "sandbox", "max_tokens"}

// New returns the back end that a config table describes.
func New(_ config.Config, name string, table config.Backend) backend.Backend {
	p := backend.Program{
		Bin: table.Argv[0], Args: table.Argv[1:], Lacks: lacks,
		Install: "install it, or mend argv in the config", SignIn: "Sign in to the agent in a terminal, then try again",
	}
	return agent{p.Configured(name, table), identify(table.Argv)}
}

// NewAgy returns the back end that runs agy acp.
func NewAgy(c config.Config, name string, table config.Backend) backend.Backend {
	p := backend.Program{
		Bin: c.AgyBin, Args: []string{"acp"}, Lacks: lacks,
		Install: agy.Install, SignIn: "Run agy acp --login in a terminal, then try again",
	}
	return agent{p.Configured(name, table), agentconfig.Agy}
}

func (a agent) Plan(_ context.Context, r backend.Request) (backend.Plan, error) {
	if err := a.Check(r); err != nil {
		return backend.Plan{}, err
	}
	if err := a.refuseUntrusted(r); err != nil {
		return backend.Plan{}, err
	}
	args, err := a.argsFor(r)
	if err != nil {
		return backend.Plan{}, err
	}
	path, err := a.Locate()
	return backend.Plan{
		Argv: append([]string{path}, args...), StateDirs: a.stateDirs(), Steers: a.steers(),
		// Codex runs every command in a sandbox that cannot start under Landlock.
		Unconfinable: a.kind == agentconfig.Codex,
	}, err
}

func (a agent) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	plan, err := a.Plan(ctx, r)
	if err != nil {
		return backend.Failure(task.SetupFailed, err)
	}
	setup, err := a.prepare(ctx, r)
	if err != nil {
		return backend.Failure(task.SetupFailed, err)
	}
	a.Args, a.Env = plan.Argv[1:], slices.Concat(a.Env, setup.Env)
	if !a.opensFolders() {
		r.NoHintFor = "add_dirs" // few agents take more folders
	}
	c, began := newClient(a, r, host, setup.Credential), time.Now()
	c.recorder.Warn(setup.Warnings...)
	outcome := c.outcome(c.connect(ctx, c.converse)).WithReset()
	// Asking must not cost the opencode back end its exact count, which is worth one more process.
	if a.kind == agentconfig.OpenCode && r.Ask && c.session != "" {
		usage, err := opencode.UsageSince(context.WithoutCancel(ctx), a.Program, os.TempDir(), string(c.session), began)
		if err != nil {
			outcome.Warnings = append(outcome.Warnings, "usage has only the last step's tokens: "+err.Error())
		} else {
			outcome.Usage = usage
		}
	}
	return outcome
}

// Models opens a session, since that is where an agent says what it offers.
func (a agent) Models(ctx context.Context, dir string) (models []backend.Model, err error) {
	ctx, stop := context.WithTimeout(ctx, 30*time.Second)
	defer stop()
	r := backend.Request{Policy: policy.Policy{Dir: dir, Root: dir, ReadOnly: true}}
	c := newClient(a, r, bareHost{dir: dir}, "")
	exit, err := c.connect(ctx, func(ctx context.Context) error {
		s, err := c.open(ctx)
		models = s.models()
		return err
	})
	if err != nil && !errors.Is(err, backend.ErrNotInstalled) {
		err = errors.New(c.outcome(exit, err).Error)
	}
	return models, err
}

// A bareHost runs an agent outside any task. It has only the methods that opening a session calls.
type bareHost struct {
	backend.Host
	dir string
}

func (bareHost) Emit(backend.Event) {}

func (h bareHost) Exec(ctx context.Context, p backend.Process) (proc.Exit, error) {
	env := slices.Concat(worktree.Environ(), []string{"PWD=" + h.dir}, p.Env)
	return proc.Run(ctx, proc.Command{Argv: p.Argv, Dir: h.dir, Env: env, Stdin: p.Stdin, Output: p.Output})
}

// Inspect does not start the program, since argv may name anything.
func (a agent) Inspect(context.Context) backend.Inspection {
	_, err := a.Locate()
	return backend.Inspection{Found: err == nil, Credential: a.credential(), Problem: err}
}
