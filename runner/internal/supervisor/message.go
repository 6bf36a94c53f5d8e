package supervisor

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// A steering is one run of an agent that takes messages while it works.
type steering struct {
	send func(backend.Message)
	// sent has the ids of the messages that it was given.
	sent map[string]bool
}

func (h *host) Steer(send func(backend.Message)) (stop func()) {
	own := &steering{send: send, sent: map[string]bool{}}
	h.steering.Store(own)
	wakeUp(h.signals.message)
	return func() { h.steering.CompareAndSwap(own, nil) }
}

// monitorMessages acts on each new message until stop is called.
func (h *host) monitorMessages() (stop func()) {
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-h.signals.message:
				h.readInbox()
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
	}
}

// readInbox interrupts the turn if a message asks for that, or else passes on those that are to join it.
func (h *host) readInbox() {
	to := h.steering.Load()
	var interrupting bool
	var joining []task.Message
	err := h.update(func(t *state.Task) error {
		if interrupting = t.TakeInterrupt(); !interrupting && to != nil {
			t.Turn().Steerable, joining = true, t.TakeSteering()
		}
		return nil
	})
	switch {
	case err != nil:
		slog.Error("cannot take the messages, so they wait for the next turn", "error", err)
		return
	case interrupting:
		h.stopAgent(interruption{task.Interrupted, "the turn was interrupted by a message"})
	}
	for _, m := range joining {
		if !to.sent[m.ID] {
			to.sent[m.ID] = true
			to.send(backend.Message{ID: m.ID, Text: steeringPreface + m.Text})
		}
	}
}

// steeringPreface introduces a message that joins a turn. It also keeps an agent from taking a message that starts
// with / for a command.
const steeringPreface = "A further message from the user:\n"

// promptReceived notes that the agent has the turn's prompt. It needs the host's lock.
func (h *host) promptReceived() {
	if !h.hasPrompt {
		h.hasPrompt = true
		h.delivered(h.turn().Messages...)
		if sent := h.orders.Comments; len(sent) > 0 {
			h.note(func(t *state.Task) error {
				t.Drafts.Remove(sent...)
				return nil
			})
		}
	}
}

// delivered moves messages from the inbox to the transcript. It needs the host's lock.
func (h *host) delivered(ids ...string) {
	if len(ids) == 0 {
		return
	}
	inbox := state.Inbox{Messages: h.task().Inbox.Due()}
	for _, m := range inbox.Remove(ids...) {
		h.log.Delivered(m)
		if !slices.Contains(h.turn().Messages, m.ID) {
			h.steered = append(h.steered, m)
		}
	}
	h.note(func(t *state.Task) error {
		t.Inbox.Remove(ids...)
		return nil
	})
}

// steeredSince returns the messages that have joined the turn, as text to add to a prompt. It leaves out the first
// skipped of them.
func (r *run) steeredSince(skipped int) (texts string) {
	for _, m := range r.steered[skipped:] {
		texts += "\n\n" + m.Text
	}
	return texts
}
