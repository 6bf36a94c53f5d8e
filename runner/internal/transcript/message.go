package transcript

import (
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A loggedMessage is the event of a message that was delivered, or that will not be.
type loggedMessage struct {
	ID       string               `json:"message_id"`
	Delivery task.MessageDelivery `json:"delivery"`
	Text     string               `json:"text"`
}

// Delivered appends a message that the agent has taken.
func (w *Writer) Delivered(m task.Message) {
	w.Log("message", loggedMessage{m.ID, m.Delivery, m.Text})
	w.Say("» " + m.ID + ": " + text.Line(m.Text, 1000))
}

// Undelivered appends a message that the agent will not get.
func (w *Writer) Undelivered(m task.Message) {
	w.Log("message_undelivered", loggedMessage{m.ID, m.Delivery, m.Text})
	w.Say("! " + m.ID + " is undelivered: " + text.Line(m.Text, 1000))
}
