// Package command makes any program an agent: it gets the prompt on stdin, its stdout is the answer, and
// its exit status says whether it succeeded. It may import backend, and no other agent.
package command

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

type command struct {
	backend.Program
	argv []string
}

// New returns the back end that a config table describes.
func New(_ config.Config, name string, table config.Backend) backend.Backend {
	p := backend.Program{
		Bin:   table.Argv[0],
		Lacks: []string{"model", "effort", "mode", "agent", "project", "sandbox", "conversation_id", "max_tokens"},
	}.Configured(name, table)
	return command{p, append([]string{p.Bin}, table.Argv[1:]...)}
}

func (c command) Plan(_ context.Context, r backend.Request) (backend.Plan, error) {
	r.AutoApprove = false // a plain program never asks for approval, so this is harmless
	if err := c.Check(r); err != nil {
		return backend.Plan{}, err
	}
	// A relative path is looked for in the task's folder, which may not exist yet.
	if filepath.IsAbs(c.Bin) || filepath.Base(c.Bin) == c.Bin {
		if _, err := exec.LookPath(c.Bin); err != nil {
			return backend.Plan{}, task.Invalid("backend", "%s cannot run: %v", c.Name, err)
		}
	}
	return backend.Plan{Argv: c.argv, StateDirs: c.UsualDirs(), Guard: task.GuardAudit}, nil
}

func (c command) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	stdin, err := newInput(r.Prompt)
	if err != nil {
		return backend.Failure(task.SetupFailed, err)
	}
	defer func() {
		if stdin.close() {
			host.Emit(backend.Received{})
		}
	}()
	answer, lastError := text.Recent{Limit: backend.MaxAnswer}, ""
	host.Emit(backend.Session{Facts: []string{"cwd=" + r.Dir, "backend=" + c.Name}})
	host.Emit(backend.StepStart{Kind: task.RunStep, Label: backend.Run, Target: strings.Join(c.argv, " ")})
	briefing := "COPPICE_BRIEFING=" + strings.ReplaceAll(text.Head(r.Briefing, 30_000), "\x00", "")
	exit, err := host.Exec(ctx, backend.Process{
		Argv: c.argv, Env: append([]string{briefing}, c.Env...), Stdin: stdin.reader,
		Output: func(line proc.Line) {
			if line.Stderr {
				lastError = line.Text
				host.Emit(backend.Note{Text: line.Text})
				return
			}
			answer.Add(line.Text + "\n")
			host.Emit(backend.Text{Text: line.Text + "\n"})
		},
	})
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

func (command) Models(context.Context, string) ([]backend.Model, error) { return nil, nil }

func (c command) Inspect(ctx context.Context) backend.Inspection {
	_, err := c.Plan(ctx, backend.Request{})
	return backend.Inspection{Found: err == nil, Problem: err}
}
