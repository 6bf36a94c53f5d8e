// Package schema checks an agent's answer against a caller's JSON Schema. It may import text.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/coppice/coppice/runner/text"
)

const maxBytes = 32_000

// Check returns the schema on one line, or what is wrong with it.
func Check(schema json.RawMessage) (json.RawMessage, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, schema); err != nil {
		return nil, fmt.Errorf("is not JSON: %w", err)
	}
	if compact.Len() > maxBytes {
		return nil, fmt.Errorf("is %d bytes long; the limit is %d", compact.Len(), maxBytes)
	}
	var root struct {
		Type string `json:"type"`
	}
	if json.Unmarshal(schema, &root) != nil || root.Type != "object" {
		return nil, errors.New(`must have "type": "object" at its root`)
	}
	if _, err := compile(schema); err != nil {
		return nil, fmt.Errorf("is not a valid JSON Schema: %s", text.Line(err.Error(), 500))
	}
	return compact.Bytes(), nil
}

func compile(schema json.RawMessage) (*jsonschema.Schema, error) {
	const url = "urn:coppice:output_schema"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	// With no loader, a $ref can reach neither a file nor the network.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(url, document); err != nil {
		return nil, err
	}
	return compiler.Compile(url)
}

// Output returns the agent's structured output if it fits the schema. An agent
// that gave none may have put it in its answer, bare or in a code fence.
func Output(schema, given json.RawMessage, answer string) (json.RawMessage, error) {
	if given == nil {
		if fence := strings.LastIndex(answer, "```json"); fence >= 0 && !json.Valid([]byte(answer)) {
			answer = answer[fence:]
		}
		start := strings.IndexByte(answer, '{')
		if start < 0 || json.NewDecoder(strings.NewReader(answer[start:])).Decode(&given) != nil {
			return nil, errors.New("the answer holds no JSON object for the output schema; the text is in response")
		}
	}
	compiled, err := compile(schema)
	if err != nil {
		return nil, err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(given))
	if err != nil {
		return nil, fmt.Errorf("the answer is not JSON: %w", err)
	}
	if err := compiled.Validate(value); err != nil {
		return nil, fmt.Errorf("the answer does not fit the output schema: %s", text.Line(err.Error(), 1000))
	}
	return given, nil
}
