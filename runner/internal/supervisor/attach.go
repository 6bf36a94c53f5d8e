package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// OnTerminal returns the orders for a turn that a person takes, on the terminal at the other end of link.
func OnTerminal(link *os.File) Orders { return Orders{terminal: link} }

// Attacher returns the named back end, if a person can use its agent.
func Attacher(c config.Config, name, id string) (backend.Attacher, error) {
	agent, err := registry.Open(c, name, "")
	if err != nil {
		return nil, err
	}
	attacher, ok := agent.(backend.Attacher)
	if !ok || !attacher.Attachable() {
		return nil, NotAttachable(name, id)
	}
	_, err = agent.Locate()
	return attacher, err
}

// NotAttachable is the refusal for a task whose back end has nothing that a person can use.
func NotAttachable(name, id string) error {
	return task.Invalid("", "the %s back end has no interactive program that is known to open its conversations", name).
		Do(task.ActionPath, id, "to find the task's folder and work there")
}

// runAttached gives the turn to a person, and then runs the task's check once. Nobody is there to be told of a failure.
func (r *run) runAttached(ctx context.Context) backend.Outcome {
	command, err := r.interactiveCommand(ctx)
	if err != nil {
		return backend.Failure(task.SetupFailed, err)
	}
	r.stepsUnknown()
	exit, err := proc.RunOnTerminal(ctx, r.orders.terminal, r.turn().Family.Terminal, command)
	if exit.Leftover != nil {
		r.warn(stillRunning + exit.Leftover.Error())
	}
	outcome, name := backend.Outcome{Reason: task.Completed, ExitCode: exit.Code}, r.turn().Settings.Backend
	switch check := r.task().Rules().Check; {
	case errors.Is(err, proc.ErrTerminalGone):
		return backend.Failure(task.Cancelled, err)
	case err != nil:
		return backend.Failure(task.Crashed, fmt.Errorf("cannot start %s: %w", name, err))
	case !exit.OK():
		outcome.Reason, outcome.Error = task.Crashed, name+" ended with "+exit.How
	case check != "" && !r.turn().ReadOnly:
		r.note((*state.Task).Verify)
		if r.verify, err = r.space.Verify(ctx, check); err != nil {
			outcome.Reason, outcome.Error = task.VerifyFailed, "the check could not run: "+err.Error()
		} else if !r.verify.Passed {
			outcome.Reason, outcome.Error = task.VerifyFailed, "the check failed: "+text.Line(check, 200)
		}
	}
	return outcome
}

func (r *run) interactiveCommand(ctx context.Context) (proc.Command, error) {
	t := r.task()
	name := t.Turn().Settings.Backend
	agent, err := Attacher(r.store.Config, name, t.ID)
	if err != nil {
		return proc.Command{}, err
	}
	request := AgentRequest(r.store, t, r.orders)
	request.RepoConfig = r.space.AgentFiles()
	program, err := agent.Interactive(ctx, request)
	if err != nil {
		return proc.Command{}, err
	}
	r.warn(program.Warnings...)
	command, err := r.agentCommand(program.Argv, program.Env)
	if t.Turn().ReadOnly {
		command.Env = append(command.Env, r.gitGuard()...)
	}
	command.Mark = t.Turn().Family.Mark
	command.Started = func(leader proc.Identity) {
		r.log.Say("attached · a person is using " + name + " in a terminal")
		r.note(func(t *state.Task) error {
			t.Turn().Family.Leader = leader
			return nil
		})
	}
	return command, err
}

// describeAttached says in a result what Coppice could not see of the turn, and what the turn has left as it was.
func (r *run) describeAttached(result *task.Result) {
	result.AutoApproveApplied = false
	result.ResponseEmptyNote = "a person took this turn in the agent's own program, so its words, steps and tokens " +
		"are not recorded; files_touched shows what changed"
	if last := r.task().LastEditTurn(); last.Result != nil && last.Result.Failed() && !r.turn().ReadOnly {
		result.Warnings = append(result.Warnings, fmt.Sprintf("no file changed, so the work is still unfinished: "+
			"turn %d ended as %s", slices.Index(r.task().Turns, last)+1, last.Result.FinishedReason))
	}
}
