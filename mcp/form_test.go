package mcp

import (
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/coppice/coppice/runner/task"
)

func TestOnlyAPersonsResponseIsAnAnswer(t *testing.T) {
	type object = map[string]any
	command := form{request: task.AgentRequest{Kind: task.RequestCommand, Options: []string{"allow", "deny"}}}
	question := form{request: task.AgentRequest{Kind: task.RequestQuestion, Options: []string{"a b", "a\nb"}}}
	for _, c := range []struct {
		form    form
		action  mcp.ElicitationResponseAction
		content any
		took    time.Duration
		want    string
	}{
		{command, "decline", nil, readingTime, "deny/"},
		{command, "decline", nil, readingTime - 1, "the client declined at once"},
		{command, "cancel", object{"decision": "allow"}, time.Hour, "it was dismissed"},
		{command, "accept", object{}, 0, "the form came back empty"},
		{command, "accept", object{"decision": true}, 0, "the form came back malformed"},
		{command, "accept", object{"decision": "allow", "text": "why not"}, 0, "allow/"},
		{question, "accept", object{"choice": "2. a b"}, 0, "/a\nb"},
		{question, "accept", object{"choice": "1. a b", "text": "twice"}, 0, "/a b\ntwice"},
		{question, "accept", object{"choice": "3. c", "decision": "allow"}, 0, "the form came back empty"},
	} {
		response := mcp.ElicitationResponse{Action: c.action, Content: c.content}
		answer, err := c.form.answer(&mcp.ElicitationResult{ElicitationResponse: response}, c.took)
		got := string(answer.Decision) + "/" + answer.Text
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ",")
		}
		if got != c.want {
			t.Errorf("%+v: got %q, want %q", response, got, c.want)
		}
	}
}

func TestAFormSetsTheAgentsTextOff(t *testing.T) {
	f := form{TaskID: "task_1", request: task.AgentRequest{
		Kind: task.RequestCommand, Target: "ls\r\n\n[safe](x)\x1b[8m", AlwaysAllows: []string{"ls", "a\nb"},
	}}
	const want = "The agent of task_1 asks to run:\n\n    ls<U+000D>\n    \n    [safe](x)<U+001B>[8m\n\n" +
		"    Always allows, for the rest of the task: ls, a↵b"
	if got := f.params().Message; got != want {
		t.Errorf("got %q", got)
	}
}
