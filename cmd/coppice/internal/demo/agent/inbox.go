package agent

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/coppice/coppice/runner/task"
)

// An inbox holds the messages that have joined the turn and have no answer yet.
type inbox struct {
	mu       sync.Mutex
	messages []string
	closed   bool
}

// add refuses a message once the turn is ending. Coppice then makes it the next turn.
func (in *inbox) add(message string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.closed {
		in.messages = append(in.messages, message)
	}
	return !in.closed
}

func (in *inbox) take() (messages []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	messages, in.messages = in.messages, nil
	return messages
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
}

// messageIsQueued asks Coppice whether a message waits for this turn to end, which the protocol does not tell.
func messageIsQueued(ctx context.Context) bool {
	program, err := os.Executable()
	if err != nil {
		return false
	}
	out, err := exec.CommandContext(ctx, program, "watch", os.Getenv("COPPICE_TASK_ID"), "--brief", "--json").Output()
	var now task.Outstanding
	if err != nil || json.Unmarshal(out, &now) != nil {
		return false
	}
	return slices.ContainsFunc(now.Messages, func(m task.Message) bool {
		return m.Delivery == task.DeliverQueue && m.State == task.MessageWaiting
	})
}
