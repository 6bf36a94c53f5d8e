package backend

import (
	"context"

	"github.com/coppice/coppice/runner/task"
)

// A Message is for an agent that is at work. Its Text is ready to send.
type Message struct{ ID, Text string }

// Received says that a message is in the agent's conversation for good. With no id it is the turn's prompt,
// which any Text also shows.
type Received struct{ MessageID string }

// An Asking is an action that needs approval, or a question.
type Asking struct {
	// Action is what Request.Denial makes of the step. It is unset for a question.
	Action   task.DeniedAction
	Question string
	Choices  []string
}

// An Answer allows an action or answers a question, or refuses to.
type Answer struct {
	Allow bool
	// Text answers a question, or tells the model of the refusal.
	Text string
}

// A ForkPoint is the end of a turn in a conversation.
type ForkPoint struct {
	ConversationID string
	// Mark is that turn's Outcome.Mark.
	Mark string
}

// An Attacher is a Backend whose agent a person can use.
type Attacher interface {
	// Interactive returns the agent's own program, opened on the request's conversation or on a new one. Only
	// Argv and Env are set.
	Interactive(ctx context.Context, r Request) (Process, error)
}
