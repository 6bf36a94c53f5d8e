package mcp

import (
	"encoding/json"
	"slices"

	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A schema has exactly one type: a list of types makes Gemini refuse the request.
type schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Maximum     int               `json:"maximum,omitempty"`
	Properties  map[string]schema `json:"properties,omitzero"`
	Required    []string          `json:"required,omitempty"`
}

// batchTaskArguments are those that the schema of a batch's task spells out. All of them would
// make the list of tools longer than clients show a model.
var batchTaskArguments = []string{
	"prompt", "name", "edit_scope", "depends_on", "priority", "backend", "model", "verify", "acceptance",
}

func describe(p param.Param) (s schema) {
	s.Type, _ = p.Type()
	switch p.Field.(type) {
	case *int, **int:
		if p.Max <= 3_600_000 { // larger limits are never reached, so they are not worth their bytes
			s.Maximum = p.Max
		}
	case *[]string:
		s.Items = &schema{Type: "string"}
	case *[]task.BatchTask:
		params := slices.DeleteFunc(param.Of(&task.BatchTask{}),
			func(p param.Param) bool { return !slices.Contains(batchTaskArguments, p.Name) })
		s.Items = new(object(params, func(p param.Param) bool { return p.Name == "depends_on" }))
	case *[]task.NewComment:
		s.Items = new(object(param.Of(&task.NewComment{}), func(param.Param) bool { return false }))
	case *string:
		s.Enum = p.Enum
	}
	return s
}

func object(params []param.Param, explained func(param.Param) bool) schema {
	s := schema{Type: "object", Properties: map[string]schema{}}
	for _, p := range params {
		property := describe(p)
		if explained(p) {
			property.Description = p.Help
		}
		s.Properties[p.Name] = property
		if p.Required {
			s.Required = append(s.Required, p.Name)
		}
	}
	return s
}

// inputSchema keeps the list of tools small: it does not describe task_id, or the arguments that like has too.
func inputSchema(params []param.Param, like any) json.RawMessage {
	var known []param.Param
	if like != nil {
		known = param.Of(like)
	}
	return text.JSON(object(params, func(p param.Param) bool {
		return p.Help != "Task id or name." && !slices.ContainsFunc(known, func(other param.Param) bool { return other.Name == p.Name })
	}))
}
