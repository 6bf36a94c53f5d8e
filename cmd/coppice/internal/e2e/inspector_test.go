//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestTheMCPInspectorCompletesTheLoop(t *testing.T) {
	inspector := os.Getenv("COPPICE_MCP_INSPECTOR")
	if inspector == "" {
		t.Skip("set COPPICE_MCP_INSPECTOR to the mcp-inspector that scripts/install-tools installs")
	}
	node, err := exec.LookPath("node")
	must(t, err)
	w := newWorld(t)
	// The inspector passes on little but HOME and PATH, so the state is where HOME says.
	w.state = w.dir + "/.local/state/coppice"
	must(t, os.Symlink(node, w.dir+"/node"))
	inspect := func(reply any, more ...string) {
		t.Helper()
		cmd := w.with("PATH="+bin+":"+w.dir, "COPPICE_HOME=").command("env", append([]string{inspector, "--cli", filepath.Join(bin, "coppice"), "serve"}, more...)...)
		if out := run(cmd); out.code != 0 || json.Unmarshal([]byte(out.stdout), reply) != nil {
			t.Fatalf("%q: %+v", more, out)
		}
	}
	tool := func(reply any, name string, arguments ...string) {
		t.Helper()
		inspect(&struct{ StructuredContent any }{reply}, append([]string{"--method", "tools/call", "--tool-name", name, "--tool-arg"}, arguments...)...)
	}

	var list struct{ Tools []toolDefinition }
	inspect(&list, "--method", "tools/list")
	_, own := w.serve().tools()
	same(t, "tools", len(list.Tools), len(own))

	var result task.Result
	tool(&result, "general_task", "prompt=@write src/new.txt hello", "backend=agy", "worktree=true", `edit_scope=["src"]`, "name=job")
	ended(t, &result, task.Success, task.Completed)
	var diff task.Diff
	tool(&diff, "diff_task", "task_id=job")
	contains(t, "the patch", diff.Patch, "+hello")
	var merge task.Merge
	tool(&merge, "merge_task", "task_id=job", "revision="+diff.Revision)
	same(t, "what landed", w.sh("git show "+merge.Commit+":src/new.txt; cat src/new.txt"), "hello\nhello")
}
