package codex

import (
	"cmp"

	"github.com/coppice/coppice/runner/internal/backend"
)

// turnParams start, steer or interrupt a turn.
type turnParams struct {
	ThreadID string  `json:"threadId"`
	TurnID   string  `json:"turnId,omitempty"`
	Expected string  `json:"expectedTurnId,omitempty"`
	Effort   string  `json:"effort,omitempty"`
	Input    []input `json:"input,omitempty"`
	// ClientID comes back in the item that shows the input in the conversation.
	ClientID string `json:"clientUserMessageId,omitempty"`
}

type input struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// promptID is the client id of a turn's prompt.
const promptID = "prompt"

func (s *session) startTurn(prompt, id string) {
	s.prompted, s.turnID, s.unanswered = true, "", false
	s.Send(call("turn/start", turnParams{
		ThreadID: s.threadID, Effort: s.Request.Effort, Input: []input{{"text", prompt}}, ClientID: id,
	}))
}

// steer sends a message once Codex has accepted those before it, so that none can pass one that is refused.
func (s *session) steer(m backend.Message) {
	if s.outbox = append(s.outbox, m); len(s.outbox) == 1 {
		s.sendFirst()
	}
}

func (s *session) sendFirst() {
	s.Send(call("turn/steer", turnParams{
		ThreadID: s.threadID, Expected: s.turnID, Input: []input{{"text", s.outbox[0].Text}}, ClientID: s.outbox[0].ID,
	}))
}

// steered takes Codex's reply to a message. One that it accepts is still lost if the turn is interrupted.
func (s *session) steered(accepted bool) {
	switch {
	case !accepted:
		s.dropWaiting()
	case len(s.outbox) > 0:
		if s.outbox = s.outbox[1:]; len(s.outbox) > 0 {
			s.sendFirst()
		}
	}
}

// dropWaiting leaves to the next turn the messages that Codex has not accepted.
func (s *session) dropWaiting() {
	s.StopMessages()
	s.outbox = nil
}

// confirm notes that an input is in the conversation, which Codex has saved by then. A version that does not
// return the prompt's id could confirm no message, and is sent none.
func (s *session) confirm(id string) {
	switch id {
	case promptID:
		s.Received("")
		s.TakeMessages(s.steer)
	case "":
	default:
		s.Received(id)
		s.unanswered = true
	}
}

func (s *session) turnStarted(id string) {
	if s.started, s.turnID = true, id; s.Interrupted() {
		s.Interrupt()
	}
}

func (s *session) turnEnded(t turn) {
	s.dropWaiting()
	s.Mark(t.ID)
	switch {
	case t.Status != "completed":
		s.Fail(t.Error.reason(), cmp.Or(t.Error.String(), "the turn was "+t.Status))
	case s.unanswered && !s.Interrupted():
		// Codex saves a message that comes as the turn ends, but does not show it to the model.
		s.startTurn("Act on the message above.", "")
		return
	}
	s.Finish()
	s.EndInput()
}

// Interrupt waits for a turn that is about to start, since Codex would refuse to stop it, and run it.
func (s *session) Interrupt() {
	s.dropWaiting()
	if !s.prompted {
		s.EndInput()
	} else if s.turnID != "" {
		s.Send(call("turn/interrupt", turnParams{ThreadID: s.threadID, TurnID: s.turnID}))
	}
}
