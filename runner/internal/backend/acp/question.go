package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/coppice/coppice/runner/internal/backend"
)

// isQuestion reports whether a request for permission offers choices, as agy's questions do. No policy
// can pick one.
func isQuestion(request sdk.RequestPermissionRequest) bool {
	allows := 0
	for _, option := range request.Options {
		if option.Kind == sdk.PermissionOptionKindAllowOnce {
			allows++
		}
	}
	return isInteraction(request.ToolCall.ToolCallId) || allows > 1 && allows == len(request.Options)
}

func isInteraction(id sdk.ToolCallId) bool { return strings.HasPrefix(string(id), "interaction_") }

// askChoice answers a question that came as a request for permission. It needs the lock.
func (c *client) askChoice(ctx context.Context, request sdk.RequestPermissionRequest) sdk.RequestPermissionOutcome {
	if !c.prompted {
		return sdk.NewRequestPermissionOutcomeCancelled()
	}
	known, key := c.learn(request.ToolCall), string(request.ToolCall.ToolCallId)
	known.refused = true // so that no update begins it again as a tool
	question, options := cmp.Or(known.title, known.output), field{}
	for _, option := range request.Options {
		options.OneOf = append(options.OneOf, field{Title: option.Name, Const: string(option.OptionId)})
	}
	c.recorder.Begin(key, backend.DescribeTool("question", question))
	chosen, answer := c.askField(ctx, question, "", options)
	if id, isText := chosen.(string); isText && answer.Allow {
		c.recorder.End(key, answer.Text, false)
		return sdk.NewRequestPermissionOutcomeSelected(sdk.PermissionOptionId(id))
	}
	c.refuse(key, answer)
	return sdk.NewRequestPermissionOutcomeCancelled()
}

func indexFold(choices []string, answer string) int {
	if i := slices.Index(choices, answer); i >= 0 {
		return i
	}
	return slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, answer) })
}

// A form is a request of elicitation/create.
type form struct {
	Mode    string `json:"mode"`
	Message string `json:"message"`
	Schema  struct {
		Fields map[string]field `json:"properties"`
	} `json:"requestedSchema"`
}

type formReply struct {
	Action  string         `json:"action"`
	Content map[string]any `json:"content,omitempty"`
}

// A field is the JSON Schema of one answer.
type field struct {
	Type        string   `json:"type"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Enum        []string `json:"enum"`
	OneOf       []field  `json:"oneOf"`
	AnyOf       []field  `json:"anyOf"`
	Const       string   `json:"const"`
	Items       *field   `json:"items"`
}

// fillIn asks a question for each field of a form. A form with none asks only for a yes.
func (c *client) fillIn(ctx context.Context, f form) formReply {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.prompted || isClosed(c.cancelled) || cmp.Or(f.Mode, "form") != "form" {
		return formReply{Action: "decline"}
	}
	key := "form " + f.Message
	c.recorder.Begin(key, backend.DescribeTool("question", f.Message))
	fields, content := f.Schema.Fields, map[string]any{}
	if len(fields) == 0 {
		fields = map[string]field{"": {Enum: []string{"yes"}}}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value, answer := c.askField(ctx, f.Message, name, fields[name])
		if !answer.Allow {
			c.refuse(key, answer)
			return formReply{Action: "decline"}
		}
		content[name] = value
	}
	delete(content, "")
	c.recorder.End(key, "", false)
	return formReply{Action: "accept", Content: content}
}

// askField asks until the answer fits the field, or is refused.
func (c *client) askField(ctx context.Context, message, name string, f field) (any, backend.Answer) {
	question := strings.TrimSpace(message + "\n" + cmp.Or(f.Description, f.Title, name))
	labels, _ := f.choices()
	if f.Type == "array" {
		question += " (one or more, with commas between)"
	}
	for asking := (backend.Asking{Question: question, Choices: labels}); ; {
		answer := c.ask(ctx, asking)
		if value, fits := f.read(answer.Text); fits || !answer.Allow {
			return value, answer
		}
		asking.Question = question + "\nThe last answer did not fit. It must be one of the options"
		if labels == nil {
			asking.Question = question + "\nThe last answer did not fit. Its type must be " + f.Type
		}
	}
}

// choices returns what a person is shown, and the value of each. It returns none if the field takes any.
func (f field) choices() (labels, values []string) {
	switch {
	case f.Items != nil:
		return f.Items.choices()
	case f.Type == "boolean":
		return []string{"yes", "no"}, []string{"true", "false"}
	}
	labels, values = slices.Clone(f.Enum), slices.Clone(f.Enum)
	for _, option := range slices.Concat(f.OneOf, f.AnyOf) {
		labels, values = append(labels, cmp.Or(option.Title, option.Const)), append(values, option.Const)
	}
	return labels, values
}

// read turns an answer into the field's value.
func (f field) read(answer string) (value any, fits bool) {
	if f.Items != nil {
		if whole, fits := f.Items.read(answer); fits && strings.Contains(answer, ",") {
			return []any{whole}, true
		}
		var all []any
		for part := range strings.SplitSeq(answer, ",") {
			if value, fits = f.Items.read(strings.TrimSpace(part)); !fits {
				return nil, false
			}
			all = append(all, value)
		}
		return all, true
	}
	if labels, values := f.choices(); labels != nil {
		i := indexFold(slices.Concat(labels, values), answer)
		if i < 0 {
			return nil, false
		}
		answer = values[i%len(values)]
	}
	switch f.Type {
	case "boolean":
		return answer == "true", true
	case "integer":
		var n int64
		return &n, json.Unmarshal([]byte(answer), &n) == nil
	case "number":
		var n float64
		return &n, json.Unmarshal([]byte(answer), &n) == nil
	}
	return answer, true
}
