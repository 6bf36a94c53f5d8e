package state

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// Approvals are what a task's agent has asked for. They are part of the record, so each is answered once,
// whichever process does it.
type Approvals struct {
	// Asked counts all the requests that there have been.
	Asked int `json:"asked"`
	// Requests stay until the supervisor has taken their answer, or has closed them.
	Requests []Request `json:"requests,omitempty"`
	// Always has what holds for the rest of the task.
	Always []task.Grant `json:"always,omitempty"`
}

// A Request is one that an agent waits on.
type Request struct {
	task.AgentRequest
	// Once and Always are what those decisions grant.
	Once   task.Grant `json:"once,omitzero"`
	Always task.Grant `json:"always,omitzero"`
	// Decision is set once it is answered.
	Decision task.Decision `json:"decision,omitempty"`
	Text     string        `json:"text,omitempty"`
}

// Granted returns what the request's answer grants, if anything.
func (r Request) Granted() (grant task.Grant, grants bool) {
	if r.Decision == task.Always {
		return r.Always, true
	}
	return r.Once, r.Decision == task.Allow && r.Kind != task.RequestQuestion
}

// OpenRequests returns the requests that wait for an answer.
func (t *Task) OpenRequests() (open []task.AgentRequest) {
	for _, r := range t.Approvals.Requests {
		if r.Decision == "" {
			open = append(open, r.AgentRequest)
		}
	}
	return open
}

func requestID(number int) string { return "req_" + strconv.Itoa(number) }

// Open adds a request, and returns its id.
func (a *Approvals) Open(r Request) string {
	a.Asked++
	r.ID = requestID(a.Asked)
	a.Requests = append(a.Requests, r)
	return r.ID
}

// Close removes requests, answered or not, and returns those that were there.
func (a *Approvals) Close(ids ...string) (closed []Request) {
	a.Requests = slices.DeleteFunc(a.Requests, func(r Request) bool {
		if slices.Contains(ids, r.ID) {
			closed = append(closed, r)
		}
		return slices.Contains(ids, r.ID)
	})
	return closed
}

// Answer answers an open request, and returns it.
func (a *Approvals) Answer(id string, decision task.Decision, text string) (Request, error) {
	i := slices.IndexFunc(a.Requests, func(r Request) bool { return r.ID == id && r.Decision == "" })
	if i < 0 {
		return Request{}, a.NotOpen(id)
	}
	r := &a.Requests[i]
	if err := r.accepts(decision, strings.TrimSpace(text) != ""); err != nil {
		return Request{}, err
	}
	if r.Decision, r.Text = cmp.Or(decision, task.Allow), strings.TrimSpace(text); decision == task.Always {
		a.Always = append(a.Always, r.Always)
	}
	return *r, nil
}

// NotOpen is the refusal of an answer to a request that does not wait for one.
func (a *Approvals) NotOpen(id string) error {
	var number int
	_, _ = fmt.Sscanf(id, "req_%d", &number)
	if number >= 1 && number <= a.Asked && id == requestID(number) {
		return task.Invalid("request_id", "%s was answered already, or its agent no longer waits for it", id)
	}
	return task.Invalid("request_id", "the task has no request %q", id)
}

func (r Request) accepts(decision task.Decision, hasText bool) error {
	switch question := r.Kind == task.RequestQuestion; {
	case decision == task.Deny:
	case question && decision == task.Always:
		return task.Invalid("decision", "%s is a question, so always does not apply", r.ID).Give("text", "", "alone")
	case question && !hasText:
		return task.Invalid("text", "%s is a question, and needs an answer", r.ID).
			Give("text", "", "").Give("decision", string(task.Deny), "to leave it to the agent")
	case question:
	case !slices.Contains(r.Options, string(decision)):
		return task.Invalid("decision", "%s needs one of these decisions: %s", r.ID, strings.Join(r.Options, ", "))
	case hasText:
		return task.Invalid("text", "the agent is given no text with an action that is allowed").
			Advise("leave it out, and send it as a message")
	}
	return nil
}
