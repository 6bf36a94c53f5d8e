package claude

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"github.com/coppice/coppice/runner/internal/backend"
)

type userMessage struct {
	Type string `json:"type"`
	UUID string `json:"uuid"`
	// Verbatim stops Claude Code from reading a word after @ as a file to attach.
	Verbatim bool `json:"client_composed"`
	Message  struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	} `json:"message"`
}

// send gives Claude Code a message, or the prompt, which has no id. A message joins the turn at the next tool
// result. If none comes, Claude Code takes it as another turn, with another result.
func (r *reader) send(m backend.Message) {
	line := userMessage{Type: "user", UUID: uuid.NewString(), Verbatim: true}
	line.Message.Role, line.Message.Content = "user", m.Text
	r.pending[line.UUID], r.prompt = m.ID, cmp.Or(r.prompt, line.UUID)
	r.Send(line)
}

// offerMessages starts to steer a version that tells the fate of each message, and can drop those that wait.
func (r *reader) offerMessages(capabilities []string) {
	if !r.steers && slices.Contains(capabilities, "msg_lifecycle_v1") &&
		slices.Contains(capabilities, "interrupt_cancel_queued_v1") {
		r.steers = true
		r.TakeMessages(r.send)
	}
}

// confirm notes that messages are in the conversation. No earlier sign shows that: a prompt that has started, or
// for which the session has opened, is gone if Claude Code is killed then.
func (r *reader) confirm(uuids ...string) {
	for _, sent := range uuids {
		if id, pending := r.pending[sent]; pending {
			delete(r.pending, sent)
			r.Received(id)
		}
	}
}

// track follows a message through Claude Code's queue.
func (r *reader) track(sent, state string) {
	if _, pending := r.pending[sent]; !pending {
		return
	}
	switch state {
	case "queued":
	case "started":
		r.busy = true
		r.Resume()
	case "completed":
		r.confirm(sent)
	default:
		delete(r.pending, sent)
		r.dropWaiting() // none may pass it
	}
	r.endIfIdle()
}

// dropWaiting leaves to the next turn the messages that Claude Code has not taken.
func (r *reader) dropWaiting() {
	r.StopMessages()
	if len(r.pending) > 0 {
		r.Interrupt()
	}
}

// endIfIdle lets Claude Code exit. With its input closed it would still run a late message, but could not ask.
func (r *reader) endIfIdle() {
	if !r.busy && len(r.pending) == 0 {
		r.EndInput()
	}
}

// Interrupt also drops the messages that wait, which would otherwise run.
func (r *reader) Interrupt() {
	r.Send(json.RawMessage(
		`{"type":"control_request","request_id":"stop","request":{"subtype":"interrupt","cancel_queued":true}}`))
}
