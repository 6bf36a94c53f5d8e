//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

type toolDefinition struct {
	Name, Description string
	Annotations       struct{ ReadOnlyHint, DestructiveHint *bool }
	InputSchema       struct {
		Type       string
		Required   []string
		Properties map[string]struct {
			Type, Description string
			Enum              []string
			Maximum           int
			Items             *struct{ Type string }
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
	_, tools := emptyWorld(t).serve().tools()
	var page strings.Builder
	page.WriteString("# Tools\n\n<!-- Generated: go test ./cmd/coppice/internal/e2e -run Generated -update -->\n\n" +
		"The arguments of each MCP tool. [Results](results.md) describes what comes back.\n")
	for _, tool := range tools {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n| Argument | Type | Meaning |\n|---|---|---|\n", tool.Name, tool.Description)
		for _, name := range slices.Sorted(maps.Keys(tool.InputSchema.Properties)) {
			p := tool.InputSchema.Properties[name]
			kind, meaning := p.Type, p.Description
			switch {
			case len(p.Enum) > 0:
				kind = "`" + strings.Join(p.Enum, "`, `") + "`"
			case p.Maximum > 0:
				kind = fmt.Sprintf("0 to %d", p.Maximum)
			case p.Items != nil:
				kind = "list of " + p.Items.Type + "s"
			}
			switch {
			case meaning != "":
			case name == "task_id":
				meaning = "Task id or name."
			case tool.Name == "publish_task":
				meaning = "As in `merge_task`."
			default:
				meaning = "As in `general_task`."
			}
			if slices.Contains(tool.InputSchema.Required, name) {
				meaning = "Required. " + meaning
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", name, kind, meaning)
		}
	}
	golden(t, "../../../../docs/tools.md", page.String())
}

func TestSchemasSuitEveryClient(t *testing.T) {
	c := emptyWorld(t).serve()
	raw, tools := c.tools()
	if len(raw) > 22_000 {
		t.Errorf("tools/list takes %d bytes", len(raw))
	}
	lacks(t, "tools/list", string(raw), "anyOf", "oneOf", "allOf", "$ref")
	for _, tool := range tools {
		if tool.Annotations.ReadOnlyHint == nil || tool.Annotations.DestructiveHint == nil || len(tool.Description) > 2000 {
			t.Errorf("%s lacks annotations, or its description would be cut", tool.Name)
		}
		for name, p := range tool.InputSchema.Properties {
			if p.Type == "" || (p.Type == "array") != (p.Items != nil) {
				t.Errorf("%s.%s: type %q, items %v", tool.Name, name, p.Type, p.Items)
			}
		}
	}
	var hello struct{ Instructions string }
	must(t, json.Unmarshal(c.hello, &hello))
	contains(t, "the instructions", hello.Instructions, "worktree", "background", "wait_tasks", "diff_task", "merge_task")
	if len(hello.Instructions) >= 2000 {
		t.Errorf("the instructions take %d bytes", len(hello.Instructions))
	}
}
