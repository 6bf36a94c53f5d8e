package mcp

import (
	"slices"

	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// A schema has exactly one type: a list of types makes Gemini refuse the request.
type schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Properties  map[string]schema `json:"properties,omitzero"`
	Required    []string          `json:"required,omitempty"`
}

// batchTaskArguments are those that the schema of a batch's task spells out. All of them would
// make the list of tools longer than clients show a model.
var batchTaskArguments = []string{
	"prompt", "name", "edit_scope", "depends_on", "priority", "backend", "model", "verify", "acceptance",
}

// objectSchema describes a tool's arguments, or those of a list's items.
func objectSchema(params []param.Param) schema {
	s := schema{Type: "object", Properties: map[string]schema{}}
	for _, p := range params {
		s.Properties[p.Name] = argumentSchema(p)
		if p.Required {
			s.Required = append(s.Required, p.Name)
		}
	}
	return s
}

// argumentSchema leaves out a number's limit to save room: a call that is over it is told the range.
func argumentSchema(p param.Param) schema {
	s := schema{Description: p.Short, Enum: p.Enum}
	s.Type, _ = p.Type()
	switch p.Field.(type) {
	case *[]string:
		s.Items = &schema{Type: "string"}
	case *[]task.BatchTask:
		unlisted := func(p param.Param) bool { return !slices.Contains(batchTaskArguments, p.Name) }
		s.Items = new(objectSchema(slices.DeleteFunc(p.ItemParams(), unlisted)))
	case *[]task.NewComment:
		s.Items = new(objectSchema(p.ItemParams()))
	}
	return s
}
