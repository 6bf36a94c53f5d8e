// Package headlesstest lets a test play the agent of a headless back end, line by line.
package headlesstest

import (
	"bufio"
	"context"
	"os"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
)

// An Agent is the far end of one run.
type Agent struct {
	backend.Host
	// Interrupt ends the run's context.
	Interrupt func()
	// Received has the ids of the confirmed messages, and HasPrompt says that the prompt was confirmed.
	Received  []string
	HasPrompt bool
	// Asked gets the context of each call to Ask, which waits for that to end.
	Asked chan context.Context

	t      *testing.T
	script func(*Agent)
	input  *bufio.Scanner
	output func(proc.Line)
	send   func(backend.Message)
}

// Play runs a turn in which script takes the place of the agent's process.
func Play(t *testing.T, open func(config.Config, string, config.Backend) backend.Backend, r backend.Request,
	script func(*Agent),
) (*Agent, backend.Outcome) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	a := &Agent{t: t, script: script, Interrupt: interrupt, Asked: make(chan context.Context)}
	r.Dir = t.TempDir()
	r.Root = r.Dir
	// The program is looked for, and never started.
	table := config.Backend{Bin: os.Args[0], Env: map[string]string{"CODEX_HOME": r.Dir, "CODEX_API_KEY": ""}}
	return a, open(config.Config{Home: r.Dir}, "agent", table).Run(ctx, r, a)
}

// Exec plays the script.
func (a *Agent) Exec(_ context.Context, p backend.Process) (proc.Exit, error) {
	a.input, a.output = bufio.NewScanner(p.Stdin), p.Output
	a.script(a)
	return proc.Exit{Code: new(0)}, nil
}

// Emit keeps the confirmations.
func (a *Agent) Emit(event backend.Event) {
	received, ok := event.(backend.Received)
	if a.HasPrompt = a.HasPrompt || ok; received.MessageID != "" {
		a.Received = append(a.Received, received.MessageID)
	}
}

// Steer ignores stop, as the host may for one last message.
func (a *Agent) Steer(send func(backend.Message)) (stop func()) {
	a.send = send
	return func() {}
}

// Ask is never answered.
func (a *Agent) Ask(ctx context.Context, _ backend.Asking) backend.Answer {
	a.Asked <- ctx
	<-ctx.Done()
	return backend.Answer{Text: backend.Refusal}
}

// Message passes on a message whose text is its id, if the back end has ever taken messages.
func (a *Agent) Message(id string) {
	if a.send != nil {
		a.send(backend.Message{ID: id, Text: id})
	}
}

// Print gives the back end lines of output.
func (a *Agent) Print(lines ...string) {
	for _, line := range lines {
		a.output(proc.Line{Text: line})
	}
}

// Expect reads a line of input, which must have these words.
func (a *Agent) Expect(words string) string {
	a.t.Helper()
	if !a.input.Scan() || !strings.Contains(a.input.Text(), words) {
		a.t.Fatalf("the agent was sent %q, and not %s", a.input.Text(), words)
	}
	return a.input.Text()
}

// ExpectEnd checks that the input ends here.
func (a *Agent) ExpectEnd() {
	a.t.Helper()
	if a.input.Scan() {
		a.t.Fatalf("the agent was sent %q, and not the end of its input", a.input.Text())
	}
}
