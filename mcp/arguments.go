package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/param"
)

// A property has exactly one type: a list of types makes Gemini refuse the request.
type property struct {
	Type        string    `json:"type"`
	Description string    `json:"description,omitempty"`
	Items       *property `json:"items,omitempty"`
	Enum        []string  `json:"enum,omitempty"`
	Minimum     *int      `json:"minimum,omitempty"`
	Maximum     int       `json:"maximum,omitempty"`
}

func describe(p param.Param) (_ property, inWords string) {
	switch p.Field.(type) {
	case *bool, **bool:
		return property{Type: "boolean"}, "true or false"
	case *int, **int:
		return property{Type: "integer", Minimum: new(0), Maximum: p.Max}, "a whole number"
	case *[]string:
		return property{Type: "array", Items: &property{Type: "string"}}, "a list of strings"
	case *json.RawMessage:
		return property{Type: "object"}, "an object"
	}
	return property{Type: "string", Enum: p.Enum}, "a string"
}

func inputSchema(params []param.Param, terse bool) json.RawMessage {
	schema := struct {
		Type       string              `json:"type"`
		Properties map[string]property `json:"properties"`
		Required   []string            `json:"required,omitempty"`
		Additional bool                `json:"additionalProperties"`
	}{Type: "object", Properties: map[string]property{}}
	for _, p := range params {
		described, _ := describe(p)
		if !terse || p.Required {
			described.Description = p.Help
		}
		schema.Properties[p.Name] = described
		if p.Required {
			schema.Required = append(schema.Required, p.Name)
		}
	}
	data, _ := json.Marshal(schema)
	return data
}

// decodeArguments fills the params' fields. It is stricter than encoding/json,
// which takes nulls and keys in any letter case, and names what it refuses.
func decodeArguments(raw json.RawMessage, params []param.Param) error {
	var given map[string]json.RawMessage
	if len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return errors.New("arguments must be a JSON object")
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(params, func(p param.Param) bool { return p.Name == name })
		if i < 0 {
			return fmt.Errorf("unknown argument: %.100s; this tool takes %s", name, names(params))
		}
		if described, inWords := describe(params[i]); !decode(given[name], described.Type, params[i].Field) {
			return fmt.Errorf("%s must be %s, not %.100s", name, inWords, given[name])
		}
	}
	return nil
}

func decode(value json.RawMessage, jsonType string, field any) bool {
	var number float64
	switch {
	case string(value) == "null", jsonType == "object" && value[0] != '{':
		return false
	case jsonType == "integer" && json.Unmarshal(value, &number) == nil && number == math.Trunc(number):
		value = fmt.Appendf(nil, "%.0f", number) // 5e3 and 5000.0 are whole numbers too
	}
	return json.Unmarshal(value, field) == nil
}

func names(params []param.Param) string {
	var list []string
	for _, p := range params {
		list = append(list, p.Name)
	}
	return strings.Join(list, ", ")
}
