// Package backend defines what Coppice needs from an agent: a request goes in, and neutral events and an
// outcome come out. Time limits, transcripts and the audit are left to the Host. It may import policy,
// config, agentconfig, proc and text, and none of its own subpackages.
package backend

import (
	"context"
	"errors"
	"io"
	"iter"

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
	// Locate says where the agent is, without starting it.
	Locate() (string, error)
	// Models and Agents return the agent's own listings.
	Models(ctx context.Context, dir string) ([]Model, error)
	Agents(ctx context.Context, dir string) (listing string, err error)
	// Inspect asks only what costs no tokens.
	Inspect(ctx context.Context) Inspection
}

// An Inspection is whether an agent is ready for work.
type Inspection struct {
	Found          bool
	Version, Quota string
	SignedIn       *bool
	// Credential names what would pay: a variable or a sign-in, never a value.
	Credential string
	// Problem says what is wrong and what to do about it. It is nil if the agent is ready.
	Problem error
}

// WithListing adds what the error of a call to Models shows: whether the agent is signed in.
func (i Inspection) WithListing(err error) Inspection {
	i.Problem = err
	if err == nil || Diagnose(err.Error()) == task.Auth {
		i.SignedIn = new(err == nil)
	}
	return i
}

// A Plan is what a turn would start.
type Plan struct {
	Argv []string
	// StateDirs are where the agent keeps its own files.
	StateDirs []string
	Warnings  []string
	// Guard is what keeps a read-only turn from writing if the kernel does not. "" means the agent's rules.
	Guard task.Guard
	// Unconfinable says that the agent is not a child process, or cannot work under Landlock.
	Unconfinable bool
	// Steers says that Run will call Host.Steer.
	Steers bool
	// Forks says that Run can start from Request.Fork, in the request's folder.
	Forks bool
}

// A Host is what a turn can use.
type Host interface {
	// Emit reports what the agent is doing.
	Emit(Event)
	// Exec runs the agent in the request's folder, and returns when all that it
	// started has gone. The error is set only if it could not be started.
	Exec(ctx context.Context, p Process) (proc.Exit, error)
	// StartTimeLimits starts the time limits for an agent that is not a process; Exec does that itself.
	// The back end calls active at each sign of life.
	StartTimeLimits() (active, stop func())
	// Folders yields the repository's folders with the names of their files, the shallowest first. A folder is "" or
	// ends in a slash.
	Folders(ctx context.Context) iter.Seq2[string, []string]
	// CarryOn returns the prompt that restarts an agent which stopped at a refusal. It returns false
	// once the agent only repeats itself. The host also calls it for an outcome that has StoppedAt.
	CarryOn(stoppedAt task.DeniedAction) (prompt string, ok bool)
	// Steer has send called with each message for this turn, in order and from one goroutine, until stop is
	// called. The back end emits Received for each that enters the conversation. The others run as the next
	// turn, so it must let none pass one that did not. send must not block, and may still be called just after stop.
	Steer(send func(Message)) (stop func())
	// Ask waits for the answer to something that the policy would deny, or to a question. Without Request.Ask, and
	// when ctx ends, it denies at once. It may be called from several goroutines, but not from the one that
	// reads the agent's output.
	Ask(ctx context.Context, a Asking) Answer
	// UsageSinceLast takes a count that covers the whole conversation, and returns what it
	// has gained since the last call.
	UsageSinceLast(total task.Usage) task.Usage
}

// A Process is an agent to start.
type Process struct {
	Argv []string
	// Env is added to the task's environment.
	Env   []string
	Stdin io.Reader
	// Abrupt is as in proc.Command.
	Abrupt bool
	Output func(proc.Line)
}

// A Message is for an agent that is at work. Its Text is ready to send.
type Message struct{ ID, Text string }
