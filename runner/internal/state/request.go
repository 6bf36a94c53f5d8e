package state

import "github.com/coppice/coppice/runner/task"

// Approvals are what a task's agent has asked for.
type Approvals struct {
	// Open has the requests that wait for an answer.
	Open []task.AgentRequest `json:"open,omitempty"`
}

// OpenRequests returns the requests that wait for an answer.
func (t *Task) OpenRequests() []task.AgentRequest { return t.Approvals.Open }
