package headless

import (
	"context"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/text"
)

// How long an interrupted agent has to end its turn, and then to exit, before it is signalled.
const (
	interruptGrace = 2 * time.Second
	exitGrace      = 500 * time.Millisecond
)

// A Turn is one run of the agent. It calls its Reader, and the functions that it is given, one at a time, and
// only they may call its methods.
type Turn struct {
	*backend.Recorder
	Request backend.Request
	// Env is for the variables that only Start can work out.
	Env []string

	mu    sync.Mutex
	host  backend.Host
	stdin *input
	// ended is set with the end of the input.
	ended bool
	// kill signals the agent and all that it started. deadline calls it, once the turn is interrupted.
	kill     func()
	deadline *time.Timer
	// stopSteering is set while the agent takes messages.
	stopSteering func()
	// withdraw ends the wait for the answer to each open request. asking counts the goroutines that wait.
	withdraw map[string]func()
	asking   sync.WaitGroup
}

func (t *Turn) locked(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}

// Send writes each message as a line of JSON, in order. It does not wait for the agent to read them.
func (t *Turn) Send(messages ...any) {
	for _, message := range messages {
		t.stdin.write(append(text.JSON(message), '\n'))
	}
}

// SendAll writes the agent's whole input.
func (t *Turn) SendAll(input string) {
	t.stdin.write([]byte(input))
	t.EndInput()
}

// EndInput closes the agent's stdin, so that it takes no more messages or answers.
func (t *Turn) EndInput() {
	if t.ended {
		return
	}
	t.ended = true
	t.stopTalking()
	t.stdin.close()
	if t.Interrupted() {
		t.deadline.Reset(exitGrace)
	}
}

func (t *Turn) stopTalking() {
	t.StopMessages()
	for id := range t.withdraw {
		t.Withdraw(id)
	}
}

// TakeMessages has send called with each message for the turn, until StopMessages, an interrupt or the end of the
// input. The Reader calls Received for each that enters the conversation.
func (t *Turn) TakeMessages(send func(backend.Message)) {
	if t.ended || t.Interrupted() {
		return
	}
	t.stopSteering = t.host.Steer(func(m backend.Message) {
		t.locked(func() {
			if t.stopSteering != nil {
				send(m)
			}
		})
	})
}

// StopMessages leaves further messages to the next turn.
func (t *Turn) StopMessages() {
	if t.stopSteering != nil {
		t.stopSteering()
		t.stopSteering = nil
	}
}

// Ask gets the answers for one request of the agent's, in order, and passes them to reply. It stops at an action
// that is refused. If the request is withdrawn, or the turn is stopped, reply is not called.
func (t *Turn) Ask(id string, parts []backend.Asking, reply func([]backend.Answer)) {
	if t.ended || t.Interrupted() {
		return
	}
	ctx, withdraw := context.WithCancel(context.Background())
	t.withdraw[id] = withdraw
	t.asking.Go(func() {
		var answers []backend.Answer
		for _, part := range parts {
			answer := t.host.Ask(ctx, part)
			if answers = append(answers, answer); !answer.Allow && part.Action.Action != "" {
				break
			}
		}
		t.locked(func() {
			if ctx.Err() == nil {
				t.Withdraw(id)
				reply(answers)
			}
		})
	})
}

// Withdraw says that the agent no longer waits for an answer.
func (t *Turn) Withdraw(id string) {
	if withdraw := t.withdraw[id]; withdraw != nil {
		withdraw()
		delete(t.withdraw, id)
	}
}

// Interrupted reports whether the agent has been told to stop.
func (t *Turn) Interrupted() bool { return t.deadline != nil }

// interrupt stops the agent, by its protocol if it has one.
func (t *Turn) interrupt(reader any) {
	t.stopTalking()
	switch agent, listens := reader.(Interrupter); {
	case !listens:
		t.kill()
	case t.ended:
		t.deadline = time.AfterFunc(exitGrace, t.kill)
	default:
		t.deadline = time.AfterFunc(interruptGrace, t.kill)
		agent.Interrupt()
	}
}
