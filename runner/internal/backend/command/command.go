// Package command makes any program an agent. It gets the prompt on stdin, its
// stdout is the answer, and its exit status says whether it succeeded.
package command

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

type command struct {
	name    string
	argv    []string
	program backend.Program
}

// New returns the back end that a config table describes.
func New(_ config.Config, name string, table config.Backend) (backend.Backend, error) {
	if len(table.Argv) == 0 || table.Argv[0] == "" {
		return nil, errors.New(`argv must name a program, as in argv = ["sh", "-c", "gofmt -w ."]`)
	}
	argv := append([]string{config.ExpandHome(table.Argv[0])}, table.Argv[1:]...)
	return command{name: name, argv: argv, program: backend.Program{Bin: argv[0]}.Configured(name, table)}, nil
}

// Plan lets the permission arguments through: a program asks for none.
func (c command) Plan(_ context.Context, r backend.Request) (backend.Plan, error) {
	if err := r.Refuse(c.name, "model", "effort", "mode", "agent", "project", "sandbox", "conversation_id", "max_tokens"); err != nil {
		return backend.Plan{}, err
	}
	// A relative path is looked for in the task's folder, which may not exist yet.
	if program := c.argv[0]; filepath.IsAbs(program) || filepath.Base(program) == program {
		if _, err := exec.LookPath(program); err != nil {
			return backend.Plan{}, fmt.Errorf("backend: %s cannot run: %w", c.name, err)
		}
	}
	return backend.Plan{Argv: c.argv, StateDirs: c.program.UsualDirs(), Guard: task.GuardAudit}, nil
}

func (c command) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	answer, lastError := text.Recent{Limit: backend.MaxAnswer}, ""
	host.Emit(backend.Session{Facts: []string{"cwd=" + r.Dir, "backend=" + c.name}})
	host.Emit(backend.StepStart{Kind: task.RunStep, Label: backend.Run, Target: strings.Join(c.argv, " ")})
	env := append([]string{"COPPICE_BRIEFING=" + strings.ReplaceAll(text.Head(r.Briefing, 30_000), "\x00", "")}, c.program.Env...)
	exit, err := host.Exec(ctx, backend.Process{Argv: c.argv, Env: env, Stdin: strings.NewReader(r.Prompt), Output: func(line proc.Line) {
		if line.Stderr {
			lastError = line.Text
			host.Emit(backend.Note{Text: line.Text})
			return
		}
		answer.Add(line.Text + "\n")
		host.Emit(backend.Text{Text: line.Text + "\n"})
	}})
	if err != nil {
		return backend.Failure(task.Crashed, fmt.Errorf("cannot start %s: %w", c.argv[0], err))
	}
	host.Emit(backend.StepEnd{Failed: !exit.OK(), Output: exit.How})
	outcome := backend.Outcome{Reason: task.Completed, Answer: answer.String(), ExitCode: exit.Code}
	if !exit.OK() {
		outcome.Reason = task.Crashed
		outcome.Error = strings.TrimSuffix("the command ended with "+exit.How+": "+text.Line(lastError, 500), ": ")
	}
	return outcome
}

func (command) Models(context.Context, string) (string, []backend.Model, error) { return "", nil, nil }

func (command) Agents(context.Context, string) (string, error) { return "", nil }

func (c command) Inspect(ctx context.Context) backend.Inspection {
	_, err := c.Plan(ctx, backend.Request{})
	return backend.Inspection{Found: err == nil, Problem: err}
}
