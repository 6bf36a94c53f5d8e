// Package headless runs the agents that take a prompt on stdin and print one JSON
// event on each line. A Dialect has all that differs between them.
package headless

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
)

// A Dialect knows one agent's flags and events.
type Dialect interface {
	// Invoke returns how to start a turn, or refuses an argument by name.
	Invoke(r backend.Request) (Invocation, error)
	// Reader returns what reads the output of one turn.
	Reader(r backend.Request, t *backend.Recorder) Reader
	Models(ctx context.Context, dir string) ([]backend.Model, error)
	Agents(ctx context.Context, dir string) (string, error)
	Inspect(ctx context.Context) backend.Inspection
}

// An Invocation is how a turn is started.
type Invocation struct {
	Args []string
	// Last comes after the user's own arguments.
	Last    []string
	Env     []string
	Message string
	// Files are written before the start, by path.
	Files     map[string][]byte
	StateDirs []string
	Warnings  []string
}

// Set joins a flag to its value, so that no value can be read as a flag. An empty
// value sets nothing.
func (i *Invocation) Set(flag string, values ...string) {
	for _, value := range values {
		if value != "" {
			i.Args = append(i.Args, "--"+flag+"="+value)
		}
	}
}

// A Reader takes an agent's output, line by line.
type Reader interface {
	// Event returns an error for a line that is no event.
	Event(line []byte) error
	Stderr(line string)
}

// Decode reads an event. A field of an unexpected type costs that field, not the event.
func Decode(line []byte, event any) error {
	err := json.Unmarshal(line, event)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
		return nil
	}
	return err
}

type agent struct {
	Dialect
	program backend.Program
}

// New returns the back end that runs a program.
func New(p backend.Program, d Dialect) backend.Backend { return agent{d, p} }

func (a agent) invoke(r backend.Request) (call Invocation, argv []string, err error) {
	if err := r.RefuseUnsafeReading(a.program.Name); err != nil {
		return call, nil, err
	}
	if call, err = a.Invoke(r); err != nil {
		return call, nil, err
	}
	path, err := a.program.Locate()
	return call, slices.Concat([]string{path}, call.Args, a.program.Args, call.Last), err
}

func (a agent) Plan(_ context.Context, r backend.Request) (backend.Plan, error) {
	call, argv, err := a.invoke(r)
	return backend.Plan{Argv: argv, StateDirs: call.StateDirs}, err
}

func (a agent) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	call, argv, err := a.invoke(r)
	for path, content := range call.Files {
		err = cmp.Or(err, publish(path, content))
	}
	if err != nil {
		return backend.Failure(task.Crashed, err)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t := backend.NewRecorder(a.program, r, host, stop)
	for _, warning := range call.Warnings {
		t.Warn(warning)
	}
	reader := a.Reader(r, t)
	// The posture's variables come last, so that no config can lift it.
	exit, err := host.Exec(ctx, backend.Process{
		Argv: argv, Env: slices.Concat(a.program.Env, call.Env), Stdin: strings.NewReader(call.Message),
		Output: func(line proc.Line) {
			if line.Stderr {
				reader.Stderr(line.Text)
			} else if reader.Event([]byte(line.Text)) != nil {
				t.Note(line.Text)
			}
		},
	})
	if err != nil {
		return backend.Failure(task.Crashed, fmt.Errorf("cannot start %s: %w", argv[0], err))
	}
	return t.Outcome(&exit)
}

// publish writes a file that another task's agent may be reading.
func publish(path string, content []byte) error {
	draft := path + "." + rand.Text()
	defer os.RemoveAll(draft)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(draft, content, 0o600)); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func (a agent) Models(ctx context.Context, dir string) (string, []backend.Model, error) {
	models, err := a.Dialect.Models(ctx, dir)
	return backend.Listing(models), models, err
}

func (a agent) Locate() (string, error) { return a.program.Locate() }
