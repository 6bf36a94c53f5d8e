package claude

import (
	"cmp"
	"encoding/json"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/task"
)

const shellTool, questionTool = "Bash", "AskUserQuestion"

// A controlRequest asks whether a tool may run.
type controlRequest struct {
	Tool      string          `json:"tool_name"`
	ToolUseID string          `json:"tool_use_id"`
	Input     json.RawMessage `json:"input"`
}

type controlResponse struct {
	Type     string `json:"type"`
	Response struct {
		Subtype   string   `json:"subtype"`
		RequestID string   `json:"request_id"`
		Response  decision `json:"response"`
	} `json:"response"`
}

type decision struct {
	Behavior string         `json:"behavior"`
	Message  string         `json:"message,omitempty"`
	Input    map[string]any `json:"updatedInput,omitempty"`
}

func (r *reader) decide(id string, d decision) {
	reply := controlResponse{Type: "control_response"}
	reply.Response.Subtype, reply.Response.RequestID, reply.Response.Response = "success", id, d
	r.Send(reply)
}

// answer allows only commands by itself: Claude Code asks about a file only if it is outside the task's folders
// or protected. Under auto_approve it asks only where the user's own rules want a person.
func (r *reader) answer(id string, request controlRequest) {
	var input backend.ToolInput
	_ = headless.Decode(request.Input, &input)
	r.listed[request.ToolUseID] = true // the result also lists one that was withdrawn
	switch {
	case request.Tool == questionTool:
		r.askQuestions(id, request.Input)
	case request.Tool == shellTool && !r.Request.AutoApprove && r.Request.MayRun(input.Command, ""):
		r.decide(id, decision{Behavior: "allow"})
	default:
		action := r.Request.Denial(request.describe(input), task.ByApproval)
		r.Ask(id, []backend.Asking{{Action: action}}, func(answers []backend.Answer) {
			if answers[0].Allow {
				r.decide(id, decision{Behavior: "allow"})
				return
			}
			r.deniers[request.ToolUseID] = task.ByApproval
			r.decide(id, decision{Behavior: "deny", Message: answers[0].Text})
		})
	}
}

// describe gives what there is to decide on: where a search looks, and all the input of an unknown tool.
func (c controlRequest) describe(input backend.ToolInput) backend.StepStart {
	step := backend.DescribeTool(c.Tool, input.Target())
	switch {
	case step.Kind == task.ReadStep:
		step.Target = cmp.Or(input.File(), step.Target)
	case step.Kind == task.RunStep && step.Label == c.Tool:
		step.Target = string(c.Input)
	}
	return step
}

func (r *reader) askQuestions(id string, input json.RawMessage) {
	var form struct{ Questions []headless.Question }
	_ = headless.Decode(input, &form)
	r.Ask(id, headless.Askings(form.Questions), func(answers []backend.Answer) {
		texts, answered := map[string]string{}, map[string]any{}
		for i, answer := range answers {
			texts[form.Questions[i].Text] = answer.Text
		}
		_ = json.Unmarshal(input, &answered)
		answered["answers"] = texts
		r.decide(id, decision{Behavior: "allow", Input: answered})
	})
}
