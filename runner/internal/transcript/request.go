package transcript

import (
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A loggedAnswer is the event of a request that was answered, or closed.
type loggedAnswer struct {
	ID       string        `json:"request_id"`
	Decision task.Decision `json:"decision,omitempty"`
	Text     string        `json:"text,omitempty"`
}

// Asked appends a request that waits for an answer.
func (w *Writer) Asked(r task.AgentRequest) {
	w.Log("request", r)
	w.Say("? " + r.ID + ": " + string(r.Kind) + ": " + text.Line(r.Target, 1000))
}

// Answered appends the answer that an agent is given.
func (w *Writer) Answered(id string, decision task.Decision, words string) {
	w.Log("answer", loggedAnswer{id, decision, words})
	w.Say(strings.TrimSuffix("» "+id+": "+string(decision)+": "+text.Line(words, 1000), ": "))
}

// Closed appends a request that its agent no longer waits for, with any answer that came too late.
func (w *Writer) Closed(id string, decision task.Decision, words string) {
	w.Log("request_closed", loggedAnswer{id, decision, words})
	w.Say("! " + id + " was closed before the agent had an answer")
}
