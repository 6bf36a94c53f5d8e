package backend

import (
	"github.com/coppice/coppice/runner/task"
)

// An Event is a Session, StepStart, Text, StepEnd, Spent, Note or Received.
type Event interface{ isEvent() }

// A Session says that the agent is up.
type Session struct {
	ConversationID string `json:"conversation_id,omitempty"`
	// Facts are name=value pairs for the transcript's first line.
	Facts []string `json:"facts,omitempty"`
}

// OwnStep is the ID of a step that Coppice takes, such as a check. No agent numbers a step so.
const OwnStep = -1

// A StepStart begins a step. Steps may overlap, so ID pairs it with its end.
type StepStart struct {
	ID     int           `json:"id"`
	Kind   task.StepKind `json:"kind"`
	Label  string        `json:"label"`
	Target string        `json:"target,omitempty"`
	// ReportedLate says that the agent tells of a step only once it has ended.
	ReportedLate bool `json:"-"`
}

// Text is the next piece of what the agent says.
type Text struct {
	Text string `json:"text"`
	// Printed marks the output of a setup command or a check.
	Printed bool `json:"printed,omitempty"`
}

// A StepEnd ends a step. Some steps never end.
type StepEnd struct {
	ID     int  `json:"id"`
	Failed bool `json:"failed,omitempty"`
	// Refused says that the step was not allowed, and so did nothing.
	Refused bool       `json:"refused,omitempty"`
	Output  string     `json:"output,omitempty"`
	Seconds float64    `json:"seconds,omitempty"`
	Usage   task.Usage `json:"usage,omitzero"`
}

// Spent counts tokens that belong to no step.
type Spent struct {
	Usage task.Usage `json:"usage"`
}

// A Note is a line that is no part of the conversation, such as stderr.
type Note struct {
	Text string `json:"text"`
}

// Received says that a message is in the agent's conversation for good. With no id it is the turn's prompt,
// which any Text also shows.
type Received struct{ MessageID string }

func (Session) isEvent()   {}
func (StepStart) isEvent() {}
func (Text) isEvent()      {}
func (StepEnd) isEvent()   {}
func (Spent) isEvent()     {}
func (Note) isEvent()      {}
func (Received) isEvent()  {}
