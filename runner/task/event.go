package task

import "time"

// An Event is what a webhook is told. It holds no prompt, path or code.
type Event struct {
	TaskID               string    `json:"task_id"`
	Name                 string    `json:"name,omitempty"`
	BatchID              string    `json:"batch_id,omitempty"`
	Turn                 int       `json:"turn"`
	Backend              string    `json:"backend"`
	Attention            Attention `json:"attention"`
	Status               Status    `json:"status"`
	FinishedReason       Reason    `json:"finished_reason,omitempty"`
	Review               Review    `json:"review"`
	FilesTouchedCount    *int      `json:"files_touched_count,omitempty"`
	ScopeViolationsCount *int      `json:"scope_violations_count,omitempty"`
	// RequestID and Kind are those of a request that waits for an answer.
	RequestID string      `json:"request_id,omitempty"`
	Kind      RequestKind `json:"kind,omitempty"`
}

// EventName is the one event that an MCP client can subscribe to.
const EventName = "task.attention"

// A SubscribeRequest is the parameters of events/subscribe and events/unsubscribe.
type SubscribeRequest struct {
	Name      string      `json:"name"`
	Arguments EventFilter `json:"arguments"`
	Delivery  Delivery    `json:"delivery"`
	TTLMS     *int64      `json:"ttlMs"`
}

// A Delivery is where a subscriber's events go.
type Delivery struct {
	Mode   string `json:"mode"`
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

// An EventFilter narrows a subscription.
type EventFilter struct {
	TaskID  string `json:"task_id,omitempty" short:"Only this task" help:"Only this task."`
	BatchID string `json:"batch_id,omitempty" short:"Only this batch's tasks" help:"Only this batch's tasks."`
}

// A Subscription answers a SubscribeRequest.
type Subscription struct {
	ID            string    `json:"id"`
	RefreshBefore time.Time `json:"refreshBefore"`
	// Cursor is always null, and Truncated false: events are not replayed.
	Cursor    *string `json:"cursor"`
	Truncated bool    `json:"truncated"`
}
