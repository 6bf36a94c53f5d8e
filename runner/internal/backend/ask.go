package backend

import (
	"context"

	"github.com/coppice/coppice/runner/task"
)

// An Asking is an action that needs approval, or a question.
type Asking struct {
	// Action is what Request.Denial makes of the step. It is unset for a question.
	Action task.DeniedAction
	// Dir is where a command is to run, if the call says.
	Dir string
	// Note is what else allowing the action means on this agent.
	Note     string
	Question string
	Choices  []string
}

// An Answer allows an action or answers a question, or refuses to.
type Answer struct {
	Allow bool
	// Text answers a question, or tells the model of the refusal.
	Text string
	// Explained says that the Text of a refusal has someone's own words.
	Explained bool
}

// A Stopper is a Backend whose agent cannot ask, and ends its run at a refusal or a question. The host asks then,
// and runs it again with the answer, and with what that allows in Request.Grants.
type Stopper interface {
	// CanGrant reports whether a grant would let the agent do what it stopped at.
	CanGrant(ctx context.Context, r Request, stoppedAt task.DeniedAction) bool
	// AlsoGrants returns the commands that such a grant would allow besides, since the agent cannot tell them apart.
	AlsoGrants(stoppedAt task.DeniedAction) []string
	// Question returns the one that a run with Request.Ask ended on, or "".
	Question(o Outcome) string
}
