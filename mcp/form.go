package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const (
	formKey = "answer"
	// readingTime is the least that a person takes to decline. Claude Code and Codex declare elicitation even where
	// they have nobody to ask, and then decline at once.
	readingTime = 2 * time.Second
)

// A form puts one request of an agent to the user.
type form struct {
	TaskID    string    `json:"task_id"`
	RequestID string    `json:"request_id"`
	Shown     time.Time `json:"shown"`

	taskName string
	request  task.AgentRequest
}

// formsOf has a form for each request in a reply.
func formsOf(reply any) (forms []*form) {
	add := func(id, name string, requests []task.AgentRequest) {
		for _, r := range requests {
			forms = append(forms, &form{TaskID: id, RequestID: r.ID, Shown: time.Now(), taskName: name, request: r})
		}
	}
	switch reply := reply.(type) {
	case *task.Handle:
		add(reply.TaskID, reply.Name, reply.Requests)
	case *task.Watch:
		add(reply.TaskID, "", reply.Requests)
	case *task.Waited:
		for _, t := range reply.Tasks {
			add(t.TaskID, t.Name, t.Requests)
		}
	}
	return forms
}

// params indents the agent's text, so that it can pass neither for Coppice's words nor for Markdown. No field
// has a default, which a client could accept unseen.
func (f *form) params() mcp.ElicitationParams {
	type object = map[string]any
	schema := object{"type": "object", "required": []string{"decision"}, "properties": object{
		"decision": object{
			"type": "string", "title": "Decision", "description": "always is for the rest of this task",
			"enum": f.request.Options,
		},
		"text": object{"type": "string", "title": "Reason, if you deny"},
	}}
	if f.request.Kind == task.RequestQuestion {
		fields := object{"text": object{"type": "string", "title": "Answer in your own words"}}
		if len(f.request.Options) > 0 {
			fields["choice"] = object{"type": "string", "title": "Choice", "enum": f.choices()}
		}
		schema = object{"type": "object", "properties": fields}
	}
	paragraphs := append([]string{
		fmt.Sprintf("The agent of %s %s:", cmp.Or(f.taskName, f.TaskID), f.request.Kind.Asks()),
		task.Verbatim(f.request.Target),
	}, f.request.Remarks()...)
	paragraphs[1] = strings.ReplaceAll(paragraphs[1], "\n", "\n    ")
	return mcp.ElicitationParams{RequestedSchema: schema, Message: strings.Join(paragraphs, "\n\n    ")}
}

// choices are numbered, since two options may look alike.
func (f *form) choices() (choices []string) {
	for i, option := range f.request.Options {
		choices = append(choices, fmt.Sprintf("%d. %s", i+1, text.Line(option, 300)))
	}
	return choices
}

// answer reads a response that took so long, or says why that is no answer.
func (f *form) answer(response *mcp.ElicitationResult, took time.Duration) (task.AnswerRequest, error) {
	answer := task.AnswerRequest{Ref: task.Ref{TaskID: f.TaskID}, RequestID: f.RequestID}
	switch {
	case response == nil:
		return answer, errors.New("the client could not ask")
	case response.Action == mcp.ElicitationResponseActionDecline && took < readingTime:
		return answer, errors.New("the client declined at once, as it does with nobody to ask, so nothing was denied")
	case response.Action == mcp.ElicitationResponseActionDecline:
		answer.Decision = task.Deny
		return answer, nil
	case response.Action != mcp.ElicitationResponseActionAccept:
		return answer, errors.New("it was dismissed")
	}
	var given struct {
		Decision task.Decision `json:"decision"`
		Choice   string        `json:"choice"`
		Text     string        `json:"text"`
	}
	if json.Unmarshal(text.JSON(response.Content), &given) != nil {
		return answer, errors.New("the form came back malformed")
	}
	if f.request.Kind != task.RequestQuestion {
		answer.Decision = given.Decision
	} else if i := slices.Index(f.choices(), given.Choice); i >= 0 {
		given.Text = f.request.Options[i] + "\n" + given.Text
	}
	if f.request.Kind == task.RequestQuestion || given.Decision == task.Deny {
		answer.Text = strings.TrimSpace(given.Text)
	}
	if answer.Decision == "" && answer.Text == "" {
		return answer, errors.New("the form came back empty")
	}
	return answer, nil
}
