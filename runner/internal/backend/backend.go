// Package backend defines what Coppice needs from an agent: a request goes in,
// and neutral events and an outcome come out. Time limits, transcripts, process
// trees and the audit are the host's business.
package backend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
)

// ErrNotInstalled is wrapped by the error for an agent that cannot be found.
var ErrNotInstalled = errors.New("not found")

// A Backend runs one kind of agent.
type Backend interface {
	// Plan says what Run would start. It refuses, by name, whatever in the request
	// the agent cannot honour, and an agent that is not installed.
	Plan(ctx context.Context, r Request) (Plan, error)
	// Run takes one turn. If ctx ends, it stops and returns what it has so far.
	Run(ctx context.Context, r Request, host Host) Outcome
	// Models and Agents return the agent's own listings.
	Models(ctx context.Context, dir string) (listing string, ids []string, err error)
	Agents(ctx context.Context, dir string) (listing string, err error)
}

// A Request is one turn.
type Request struct {
	// Briefing tells a model where it is and what it may do. It is never empty.
	Briefing string
	Prompt   string
	Dir      string
	ReadOnly bool

	ConversationID string
	Model          string
	Effort         string
	Mode           string
	Agent          string
	Project        string
	AddDirs        []string
	AllowCommands  []string
	// Check is the command that the host runs after the turn. The agent may run it too.
	Check        string
	Sandbox      bool
	AutoApprove  bool
	OutputSchema json.RawMessage `json:",omitempty"`
	// WallLimit is the host's, for agents that have a limit of their own; 0 is none.
	WallLimit time.Duration
}

// Refuse returns an error that names the first of the given arguments that the
// request uses.
func (r Request) Refuse(backend string, arguments ...string) error {
	used := map[string]bool{
		"conversation_id": r.ConversationID != "", "model": r.Model != "", "effort": r.Effort != "",
		"mode": r.Mode != "", "agent": r.Agent != "", "project": r.Project != "",
		"add_dirs": len(r.AddDirs) > 0, "allow_commands": len(r.AllowCommands) > 0,
		"sandbox": r.Sandbox, "auto_approve": r.AutoApprove, "output_schema": r.OutputSchema != nil,
	}
	if i := slices.IndexFunc(arguments, func(name string) bool { return used[name] }); i >= 0 {
		return fmt.Errorf("%s: the %s back end cannot honour this argument; leave it out", arguments[i], backend)
	}
	return nil
}

// A Plan is what a turn would start.
type Plan struct {
	Argv []string
	// StateDirs are where the agent keeps its own files.
	StateDirs []string
	Warnings  []string
}

// A Host is what a turn can use.
type Host interface {
	// Emit reports what the agent is doing. Calls must not overlap.
	Emit(Event)
	// Exec runs the agent in the request's folder, and returns when all that it
	// started has gone. The error is set only if it could not be started.
	Exec(ctx context.Context, argv []string, stdin io.Reader, output func(proc.Line)) (proc.Exit, error)
}

// An Event is a Session, StepStart, Text, StepEnd or Note.
type Event interface{ isEvent() }

// A Session says that the agent is up.
type Session struct {
	ConversationID string `json:"conversation_id,omitempty"`
	// Facts are name=value pairs for the transcript's first line.
	Facts []string `json:"facts,omitempty"`
}

// A StepStart begins a step. Steps may overlap, so ID pairs it with its end.
type StepStart struct {
	ID     int           `json:"id"`
	Kind   task.StepKind `json:"kind"`
	Label  string        `json:"label"`
	Target string        `json:"target,omitempty"`
}

// Text is the next piece of what the agent says.
type Text struct {
	Text string `json:"text"`
}

// A StepEnd ends a step. Some steps never get one.
type StepEnd struct {
	ID     int  `json:"id"`
	Failed bool `json:"failed,omitempty"`
	// Refused says that the step was not allowed, and so did nothing.
	Refused bool       `json:"refused,omitempty"`
	Output  string     `json:"output,omitempty"`
	Seconds float64    `json:"seconds,omitempty"`
	Usage   task.Usage `json:"usage,omitzero"`
}

// A Note is a line that is no part of the conversation, such as stderr.
type Note struct {
	Text string `json:"text"`
}

func (Session) isEvent()   {}
func (StepStart) isEvent() {}
func (Text) isEvent()      {}
func (StepEnd) isEvent()   {}
func (Note) isEvent()      {}

// MaxAnswer is how many characters from the end of an answer a back end keeps.
const MaxAnswer = 1 << 20

// An Outcome is how a turn ended, as far as the back end can tell.
type Outcome struct {
	Reason task.Reason
	// Error is the agent's own words, and what to do about them.
	Error            string
	Answer           string
	StructuredOutput json.RawMessage
	ExitCode         *int
	Usage            task.Usage
	// Turns is the conversation's length, where the agent says.
	Turns    int
	Denied   []task.DeniedAction
	Remedy   Remedy
	Warnings []string
}

// Failure is the outcome of a turn that could not begin.
func Failure(reason task.Reason, err error) Outcome {
	return Outcome{Reason: reason, Error: err.Error()}
}

// A Remedy is what a further turn needs to get past a denial.
type Remedy struct {
	AllowCommands []string
	AddDirs       []string
	AutoApprove   bool
}
