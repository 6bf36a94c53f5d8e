//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/mcp"
	"github.com/coppice/coppice/runner/param"
)

type toolDefinition struct {
	Name, Description string
	Annotations       struct{ ReadOnlyHint, DestructiveHint *bool }
	InputSchema       toolSchema
}

type toolSchema struct {
	Type, Description string
	Required, Enum    []string
	Properties        map[string]toolSchema
	Items             *toolSchema
}

// eachArgument visits nested arguments too.
func (s toolSchema) eachArgument(path string, visit func(path string, argument toolSchema)) {
	for name, argument := range s.Properties {
		visit(path+"."+name, argument)
		if argument.Items != nil {
			argument.Items.eachArgument(path+"."+name, visit)
		}
	}
}

func (c *client) tools() (raw json.RawMessage, tools []toolDefinition) {
	c.t.Helper()
	raw = c.await(c.send("tools/list", args{})).Result
	var list struct{ Tools []toolDefinition }
	// A list of types, which Gemini refuses, would fail to decode here.
	must(c.t, json.Unmarshal(raw, &list))
	return raw, list.Tools
}

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		must(t, os.WriteFile(path, []byte(got), 0o644))
	}
	if want, _ := os.ReadFile(path); string(want) != got {
		t.Errorf("%s is stale. If the change is meant, run: go test ./cmd/coppice/internal/e2e -run Generated -update", path)
	}
}

func TestGeneratedSchemaSnapshot(t *testing.T) {
	raw, _ := emptyWorld(t).serve().tools()
	indented, err := json.MarshalIndent(raw, "", "  ")
	must(t, err)
	golden(t, "testdata/tools.json", string(indented)+"\n")
}

func TestGeneratedToolReference(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Tools\n\n<!-- Generated: go test ./cmd/coppice/internal/e2e -run Generated -update -->\n\n" +
		"The arguments of each MCP tool. A model is shown shorter wordings, to [save its context](clients.md#toolsets). " +
		"[Results](results.md) describes what comes back.\n")
	for _, tool := range mcp.Tools() {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n| Argument | Type | Meaning |\n|---|---|---|\n", tool.Name, tool.Description)
		for _, p := range tool.Params {
			page.WriteString(argumentRow("", p))
			for _, item := range p.ItemParams() {
				// A batch's task repeats all the options of the batch.
				if p.Name != "tasks" || !slices.ContainsFunc(tool.Params, func(o param.Param) bool { return o.Name == item.Name }) {
					page.WriteString(argumentRow(p.Name+"[].", item))
				}
			}
		}
	}
	golden(t, "../../../../docs/tools.md", page.String())
}

func argumentRow(prefix string, p param.Param) string {
	kind, inWords := p.Type()
	switch {
	case len(p.Enum) > 0:
		kind = "`" + strings.Join(p.Enum, "`, `") + "`"
	case kind == "integer" && p.Max > 0:
		kind = fmt.Sprintf("0 to %d", p.Max)
	case kind == "array":
		kind = strings.TrimPrefix(inWords, "a ")
	}
	if p.Required {
		p.Help = "Required. " + p.Help
	}
	return fmt.Sprintf("| `%s%s` | %s | %s |\n", prefix, p.Name, kind, p.Help)
}

func TestEveryToolAndArgumentIsDescribed(t *testing.T) {
	_, tools := emptyWorld(t).serve().tools()
	for _, tool := range tools {
		contains(t, "the description of "+tool.Name, tool.Description, ". Next: ")
		tool.InputSchema.eachArgument(tool.Name, func(path string, argument toolSchema) {
			if argument.Description == "" || strings.Contains(strings.ToLower(argument.Description), "as in ") {
				t.Errorf("%s needs a short tag with words of its own", path)
			}
		})
	}
}

func TestSchemasSuitEveryClient(t *testing.T) {
	c := emptyWorld(t).serve()
	raw, tools := c.tools()
	if len(raw) > 22_000 {
		t.Errorf("tools/list takes %d bytes", len(raw))
	}
	lacks(t, "tools/list", string(raw), "anyOf", "oneOf", "allOf", "$ref")
	for _, tool := range tools {
		if tool.Annotations.ReadOnlyHint == nil && tool.Annotations.DestructiveHint == nil || len(tool.Description) > 2000 {
			t.Errorf("%s lacks annotations, or its description would be cut", tool.Name)
		}
		tool.InputSchema.eachArgument(tool.Name, func(path string, p toolSchema) {
			if p.Type == "" || (p.Type == "array") != (p.Items != nil) {
				t.Errorf("%s: type %q, items %v", path, p.Type, p.Items)
			}
		})
	}
	var hello struct{ Instructions string }
	must(t, json.Unmarshal(c.hello, &hello))
	contains(t, "the instructions", hello.Instructions,
		"worktree", "background", "wait_tasks", "message_task", "diff_task", "revise_task", "merge_task", "publish_task")
	if len(hello.Instructions) >= 2000 {
		t.Errorf("the instructions take %d bytes", len(hello.Instructions))
	}
}
