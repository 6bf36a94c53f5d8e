// Package headless runs the agents that take their input on stdin and print one JSON event on each line.
// A Dialect has all that differs between them. It may import backend, and no particular agent.
package headless

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
)

// A Dialect knows one agent's flags, and its events, which have the type E.
type Dialect[E any] interface {
	// Invoke returns how to start a turn, or refuses an argument by name.
	Invoke(r backend.Request) (Invocation, error)
	// Start prepares what the agent needs, sends its first input and returns the reader of its output.
	Start(ctx context.Context, t *Turn) (Reader[E], error)
	Locate() (string, error)
	Models(ctx context.Context, dir string) ([]backend.Model, error)
	Agents(ctx context.Context, dir string) (string, error)
	// InspectAccount fills in the credential and the sign-in of a program that was found and runs.
	InspectAccount(ctx context.Context, found *backend.Inspection) error
}

// An Invocation is how a turn is started.
type Invocation struct {
	// Plan's Argv is set from Args. Its Warnings go to the turn's result.
	backend.Plan
	Args, Env []string
	// Abrupt is for an agent that loses more at SIGTERM than at SIGKILL.
	Abrupt bool
}

// Set adds a flag once for each value that is not empty. The two are joined by "=", so that no value
// can be read as a flag.
func (i *Invocation) Set(flag string, values ...string) {
	for _, value := range values {
		if value != "" {
			i.Args = append(i.Args, "--"+flag+"="+value)
		}
	}
}

// A Reader takes an agent's output, line by line.
type Reader[E any] interface {
	Event(E)
	Stderr(line string)
}

// An ExitReader is a Reader that learns the cause of a failure from the exit status.
type ExitReader interface{ Exited(proc.Exit) }

// An Interrupter is a Reader that can tell its agent to stop, so that it saves its conversation. It ends the input
// when the agent has stopped.
type Interrupter interface{ Interrupt() }

// Decode reads an event. It skips a field of an unexpected type, and keeps the rest.
func Decode(line []byte, event any) error {
	err := json.Unmarshal(line, event)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
		return nil
	}
	return err
}

type agent[E any] struct {
	Dialect[E]
	program backend.Program
}

// New returns the back end that runs a program.
func New[E any](p backend.Program, d Dialect[E]) backend.Backend { return agent[E]{d, p} }

func (a agent[E]) invoke(r backend.Request) (Invocation, error) {
	if err := a.program.Check(r); err != nil {
		return Invocation{}, err
	}
	call, err := a.Invoke(r)
	if err != nil {
		return call, err
	}
	path, err := a.Locate()
	call.Argv = slices.Concat([]string{path}, call.Args, a.program.Args)
	return call, err
}

func (a agent[E]) Plan(_ context.Context, r backend.Request) (backend.Plan, error) {
	call, err := a.invoke(r)
	call.Warnings = nil // Run reports them, for the folder as it is by then
	return call.Plan, err
}

func (a agent[E]) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	call, err := a.invoke(r)
	if err != nil {
		return backend.Failure(task.SetupFailed, err)
	}
	// The process outlives ctx, for as long as it takes to stop by itself.
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	turn := &Turn{
		Recorder: backend.NewRecorder(a.program, r, host, kill), Request: r,
		host: host, stdin: newInput(), kill: kill, withdraw: map[string]func(){},
	}
	turn.Warn(call.Warnings...)
	reader, err := a.Start(ctx, turn)
	if err != nil {
		return backend.Failure(task.SetupFailed, err)
	}
	if ctx.Err() != nil {
		kill()
	}
	defer context.AfterFunc(ctx, func() { turn.locked(func() { turn.interrupt(reader) }) })()
	// Coppice's own variables come last, so that no config can override the policy.
	exit, err := host.Exec(alive, backend.Process{
		Argv: call.Argv, Env: slices.Concat(a.program.Env, call.Env, turn.Env), Stdin: turn.stdin, Abrupt: call.Abrupt,
		Output: func(line proc.Line) {
			turn.mu.Lock()
			defer turn.mu.Unlock()
			var event E
			switch {
			case line.Stderr:
				reader.Stderr(line.Text)
			case Decode([]byte(line.Text), &event) == nil:
				reader.Event(event)
			default:
				turn.Note(line.Text)
			}
		},
	})
	turn.locked(turn.EndInput)
	turn.asking.Wait()
	if err != nil {
		return backend.Failure(task.Crashed, fmt.Errorf("cannot start %s: %w", call.Argv[0], err))
	}
	if judge, ok := reader.(ExitReader); ok {
		judge.Exited(exit)
	}
	return turn.Outcome(&exit)
}

func (a agent[E]) Inspect(ctx context.Context) backend.Inspection {
	found := a.program.Inspect(ctx)
	if found.Problem == nil {
		found.Problem = a.InspectAccount(ctx, &found)
	}
	return found
}
