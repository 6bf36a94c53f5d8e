package workspace

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/checkline"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/confine"
	"github.com/coppice/coppice/runner/internal/owncode"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/mkdir"
)

// Command returns argv as it runs for this task in dir, a folder of checkout. It
// is confined to writable and to the checkout's own places, unless writable is nil.
func (w Workspace) Command(checkout worktree.Repo, dir string, argv, writable []string) (proc.Command, error) {
	c, t := w.store.Config, w.Task()
	own, moved := "", owncode.Environment{}
	var err error
	if t.Worktree != nil {
		own = checkout.Root
		if moved, err = w.environment(checkout, dir); err != nil {
			return proc.Command{}, err
		}
	}
	// An empty value hides what the task of a calling agent had set.
	env := append(slices.Concat(worktree.Environ(), moved.Variables),
		"PWD="+dir, "COPPICE_WORKTREE="+own, "COPPICE_CHECKOUT="+w.repo.Root, "COPPICE_PORT="+strconv.Itoa(t.Port),
		config.TaskVariable+"="+t.ID, config.DepthVariable+"="+strconv.Itoa(c.Depth+1), "COPPICE_HOME="+c.Home)
	command := proc.Command{Argv: argv, Dir: dir, Env: env, Mark: w.mark}
	if t.Turn().ReadOnly || t.Worktree == nil {
		// Otherwise git status rewrites the index.
		command.Env = append(command.Env, "GIT_OPTIONAL_LOCKS=0")
	}
	if writable == nil {
		return command, nil
	}
	temp := w.tempDir()
	places := append([]string{temp}, writable...)
	if own != "" && (!t.Turn().ReadOnly || own != t.Worktree.Path) {
		places = slices.Concat(places, checkout.WritablePaths(), moved.Writable)
	}
	if err := mkdir.All(temp, 0o700); err != nil {
		return command, err
	}
	command.Argv, err = confine.Wrap(places, argv)
	command.Env = append(command.Env, "TMPDIR="+temp)
	return command, err
}

// A shellStep is a command line of the user's, such as setup, with what Command needs to run it.
type shellStep struct {
	label, line string
	checkout    worktree.Repo
	dir         string
	writable    []string
}

// checkLabel is the label of a step that is a check.
const checkLabel = "Verify"

// argv returns the shell that runs a step. Only a check is held to more than its last command's status.
func (w Workspace) argv(s shellStep) ([]string, error) {
	if s.label != checkLabel {
		return []string{"sh", "-c", "--", s.line}, nil
	}
	if w.worktree() == nil {
		return checkline.Argv(s.line), nil
	}
	line, err := w.codeMove(s.checkout).Check(s.line)
	return checkline.Argv(line), err
}

// shell runs a step within command_timeout_ms, with its output in the transcript.
func (w Workspace) shell(ctx context.Context, s shellStep) (*task.Verify, error) {
	limit := w.store.Config.CommandTimeout()
	limited, stop := context.WithTimeout(ctx, limit)
	defer stop()
	argv, err := w.argv(s)
	if err != nil {
		return nil, err
	}
	command, err := w.Command(s.checkout, s.dir, argv, s.writable)
	if err != nil {
		return nil, err
	}
	output := text.Recent{Limit: 4000}
	command.Output = func(line proc.Line) {
		output.Add(line.Text + "\n")
		w.Emit(backend.Text{Text: line.Text + "\n", Printed: true})
	}
	began := time.Now()
	w.Emit(backend.StepStart{ID: backend.OwnStep, Kind: task.RunStep, Label: s.label, Target: s.line})
	exit, err := proc.Run(limited, command)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("run %q: %w", text.Line(s.line, 100), err)
	}
	if limited.Err() != nil {
		exit.Code, exit.How = nil, fmt.Sprintf("stopped after %s (command_timeout_ms)", limit)
		output.Add(exit.How + "\n")
	}
	w.Emit(backend.StepEnd{ID: backend.OwnStep, Failed: !exit.OK(), Output: exit.How, Seconds: time.Since(began).Seconds()})
	return &task.Verify{
		Command: s.line, Passed: exit.OK(), ExitCode: exit.Code, OutputTail: task.Printable(output.String()),
	}, nil
}
