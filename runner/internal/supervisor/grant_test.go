package supervisor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

func TestWhatCannotBeGrantedIsNotAsked(t *testing.T) {
	root := config.Resolve(t.TempDir())
	own := filepath.Join(root, "own")
	if err := os.Mkdir(own, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/etc", filepath.Join(own, "link")); err != nil {
		t.Fatal(err)
	}
	free, denying, rooted := config.Config{}, config.Config{DenyAutoApprove: true}, config.Config{Root: root}
	editing, confined := state.Turn{}, state.Turn{Writable: []string{}}
	guarded, unguarded := state.Turn{ReadOnly: true, ReadOnlyBy: task.GuardKernel}, state.Turn{ReadOnly: true}
	for _, c := range []struct {
		config       config.Config
		turn         state.Turn
		tool, target string
		asked        bool
	}{
		{free, editing, "bash", "make", true},
		{free, editing, "bash", string(make([]byte, maxTarget+1)), false},
		{denying, editing, "bash", "make", false},
		{free, guarded, "bash", "make", true},
		{free, unguarded, "bash", "make", false},
		{denying, unguarded, "read", "/etc/hosts", true},
		{rooted, editing, "read", root + "/notes", true},
		{rooted, editing, "read", "/etc/hosts", false},
		{rooted, editing, "read", "link/hosts", false},
		{rooted, editing, "grep", "word", false},
		{free, unguarded, "fetch", "https://example.com", true},
		{denying, editing, "fetch", "https://example.com", false},
		{free, editing, "write", "out-of-scope", true},
		{free, editing, "write", "protected", false},
		{free, editing, "write", ".git/config", false},
		{free, editing, "write", "", false},
		{free, editing, "write", root + "/notes", true},
		{free, confined, "write", root + "/notes", false},
		{denying, editing, "write", root + "/notes", false},
		{rooted, editing, "write", "/etc/hosts", false},
		{free, guarded, "write", "src/file", false},
		{free, editing, "mcp_deploy", "", true},
		{free, guarded, "mcp_deploy", "", false},
	} {
		p := policy.Policy{Dir: own, Root: own, ReadOnly: c.turn.ReadOnly}
		p.Scope, p.Protect = []string{"src"}, []string{"protected"}
		d := backend.Request{Policy: p}.Denial(backend.DescribeTool(c.tool, c.target), task.ByApproval)
		if _, asked := (grantor{c.config, &c.turn, p}).requestFor(backend.Asking{Action: d}); asked != c.asked {
			t.Errorf("%s %.40q in a turn that is read-only: %t, by %q: asked is %t",
				c.tool, c.target, c.turn.ReadOnly, c.turn.ReadOnlyBy, asked)
		}
	}
}
