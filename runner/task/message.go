package task

import (
	"encoding/json"
	"time"
)

// A MessageRequest tells a task's agent something, or takes that back.
type MessageRequest struct {
	Ref
	Text     string          `json:"text,omitempty" max:"32000" short:"What to say" help:"What to tell the agent."`
	Delivery MessageDelivery `json:"delivery,omitempty" enum:"steer queue interrupt" short:"steer (default) joins this turn; queue waits" help:"steer (default) joins the running turn; queue is the next turn; interrupt stops the turn first."`
	Withdraw string          `json:"withdraw,omitempty" max:"64" short:"Message id" help:"In place of text: a waiting message's id."`
}

// A MessageDelivery is how a message reaches its agent.
type MessageDelivery string

// The deliveries.
const (
	DeliverSteer     MessageDelivery = "steer"
	DeliverQueue     MessageDelivery = "queue"
	DeliverInterrupt MessageDelivery = "interrupt"
)

// A MessageReceipt says what becomes of a message.
type MessageReceipt struct {
	TaskID    string          `json:"task_id"`
	MessageID string          `json:"message_id"`
	Delivery  MessageDelivery `json:"delivery,omitempty"`
	Withdrawn bool            `json:"withdrawn,omitempty"`
	Status    Status          `json:"status"`
	// Note says why the delivery is not the one that was asked for.
	Note     string   `json:"note,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// A MessageState is where a message stands until it is delivered.
type MessageState string

// The states of a message. One that is being sent can no longer be withdrawn.
const (
	MessageWaiting     MessageState = "waiting"
	MessageSending     MessageState = "sending"
	MessageUndelivered MessageState = "undelivered"
)

// A Message is one that its agent has not taken.
type Message struct {
	ID       string          `json:"message_id"`
	Delivery MessageDelivery `json:"delivery"`
	State    MessageState    `json:"state"`
	Text     string          `json:"text"`
}

// Outstanding is what a task is waiting for, and what is waiting for the task.
type Outstanding struct {
	// Requests need an answer.
	Requests []AgentRequest `json:"requests,omitempty"`
	Messages []Message      `json:"messages,omitempty"`
	// MessagesCount is of all of them, where a face shows only the first.
	MessagesCount int `json:"messages_count,omitempty"`
	// ResetsAt is when the quota that the task ran out of comes back, if that is known.
	ResetsAt time.Time `json:"resets_at,omitzero"`
}

// An EarlierTurn is one that a later turn took over from, before any wait returned.
type EarlierTurn struct {
	Turn             int             `json:"turn"`
	FinishedReason   Reason          `json:"finished_reason"`
	Response         string          `json:"response,omitempty"`
	StructuredOutput json.RawMessage `json:"structured_output,omitempty"`
	Usage            Usage           `json:"usage"`
}
