package state

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/coppice/coppice/runner/task"
)

// The limits on the messages that wait. Together they must fit in one prompt, on any agent.
const (
	maxWaitingMessages = 1000
	maxWaitingBytes    = 100_000
)

// An Inbox has a task's messages until its agent takes them. It is part of the record, so that a turn cannot
// end between the look at the inbox and the save: a finished task has only undelivered ones.
type Inbox struct {
	// Posted counts all that there have been.
	Posted int `json:"posted"`
	// Messages are in the order that they came.
	Messages []task.Message `json:"messages,omitempty"`
}

func isUndelivered(m task.Message) bool { return m.State == task.MessageUndelivered }

// Due returns the messages that are still to be delivered.
func (in *Inbox) Due() []task.Message {
	return slices.DeleteFunc(slices.Clone(in.Messages), isUndelivered)
}

// Post adds a message, and returns its id.
func (in *Inbox) Post(text string, delivery task.MessageDelivery) (string, error) {
	due, size := in.Due(), len(text)
	for _, m := range due {
		size += len(m.Text)
	}
	if len(due) >= maxWaitingMessages || size > maxWaitingBytes {
		return "", task.Invalid("text", "it does not fit beside the %d messages that wait: the limits are %d messages "+
			"and %d bytes", len(due), maxWaitingMessages, maxWaitingBytes).Advise("send it later, or withdraw some")
	}
	in.Posted++
	id := "msg_" + strconv.Itoa(in.Posted)
	in.Messages = append(in.Messages, task.Message{ID: id, Delivery: delivery, State: task.MessageWaiting, Text: text})
	return id, nil
}

// Withdraw removes a message that is waiting or undelivered.
func (in *Inbox) Withdraw(id string) error {
	var number int
	_, _ = fmt.Sscanf(id, "msg_%d", &number)
	switch i := slices.IndexFunc(in.Messages, func(m task.Message) bool { return m.ID == id }); {
	case i >= 0 && in.Messages[i].State == task.MessageSending:
		return task.Invalid("withdraw", "%s is with the agent already", id)
	case i >= 0:
		in.Remove(id)
		return nil
	case number >= 1 && number <= in.Posted && id == "msg_"+strconv.Itoa(number):
		return task.Invalid("withdraw", "%s was delivered or withdrawn already", id)
	}
	return task.Invalid("withdraw", "the task has no message %q", id)
}

// Remove takes messages out of the inbox, and returns those that were in it.
func (in *Inbox) Remove(ids ...string) (removed []task.Message) {
	in.Messages = slices.DeleteFunc(in.Messages, func(m task.Message) bool {
		if slices.Contains(ids, m.ID) {
			removed = append(removed, m)
		}
		return slices.Contains(ids, m.ID)
	})
	return removed
}

// take marks as sending the messages that are due, for as long as wanted says so, and returns them.
func (in *Inbox) take(wanted func(task.Message) bool) (taken []task.Message) {
	for i, m := range in.Messages {
		if isUndelivered(m) {
			continue
		}
		if !wanted(m) {
			break
		}
		in.Messages[i].State = task.MessageSending
		taken = append(taken, in.Messages[i])
	}
	return taken
}

// GiveUp marks as undelivered all that are due, and returns them. To bound the list, it drops the oldest messages that
// were undelivered already.
func (in *Inbox) GiveUp() []task.Message {
	const kept = 20
	due := in.Due()
	in.Messages = in.Messages[max(0, len(in.Messages)-len(due)-kept):]
	for i := range in.Messages {
		in.Messages[i].State = task.MessageUndelivered
	}
	return due
}

// inPrompt reports whether a message is part of the turn's prompt.
func (turn *Turn) inPrompt(m task.Message) bool { return slices.Contains(turn.Messages, m.ID) }

// TakeInterrupt reports whether a message is to stop the latest turn. If so, it can no longer be withdrawn.
func (t *Task) TakeInterrupt() bool {
	for i, m := range t.Inbox.Messages {
		if m.Delivery == task.DeliverInterrupt && !isUndelivered(m) && !t.Turn().inPrompt(m) {
			t.Inbox.Messages[i].State = task.MessageSending
			return true
		}
	}
	return false
}

// TakeSteering returns the messages that are to join the running turn. It stops at the first message that must wait
// for the next turn, so that their order is kept.
func (t *Task) TakeSteering() []task.Message {
	inPrompt := t.Turn().inPrompt
	taken := t.Inbox.take(func(m task.Message) bool { return m.Delivery == task.DeliverSteer || inPrompt(m) })
	return slices.DeleteFunc(taken, inPrompt)
}

// TakeAsPrompt gives the latest turn all the messages that are due.
func (t *Task) TakeAsPrompt() []task.Message {
	return t.takeAsPrompt(func(task.Message) bool { return true })
}

// RetakePrompt gives the latest turn only the messages that were the prompt of the one before, and are still due.
func (t *Task) RetakePrompt() []task.Message { return t.takeAsPrompt(t.Turns[len(t.Turns)-2].inPrompt) }

func (t *Task) takeAsPrompt(wanted func(task.Message) bool) []task.Message {
	taken := t.Inbox.take(wanted)
	for _, m := range taken {
		t.Turn().Messages = append(t.Turn().Messages, m.ID)
	}
	return taken
}

// WhyNotSteer says why a new message cannot join the latest turn, or returns "" if it can.
func (t *Task) WhyNotSteer() string {
	turn := t.Turn()
	switch {
	case !turn.Steerable:
		return "the " + turn.Settings.Backend + " back end cannot be steered during a turn"
	case turn.Phase == Verifying || turn.Phase == Auditing:
		return "the agent has finished this turn"
	}
	for _, m := range t.Inbox.Due() {
		if m.Delivery != task.DeliverSteer && !turn.inPrompt(m) {
			return m.ID + " is waiting for the next turn, and messages keep their order"
		}
	}
	return ""
}
