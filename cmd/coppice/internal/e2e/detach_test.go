//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestASupervisorIsNobodysChildAndPassesOnTheExactEnvironment(t *testing.T) {
	odd := []string{"odd.name=1", "BASH_FUNC_f%%=() { true; }", "NOT_UTF8=caf\xe9", "IFS=x", "OLDPWD=/nowhere"}
	w := newWorld(t, odd...)
	c := w.serve()
	id := c.hold(notePIDs+"cp /proc/$$/environ /proc/$$/status ~", forever).TaskID
	for _, variable := range odd {
		same(t, "the agent has "+variable, slices.Contains(strings.Split(w.read("../environ"), "\x00"), variable), true)
	}
	same(t, "the signals that the agent ignores", statusField(w.read("../status"), "SigIgn"),
		statusField(w.sh("cat /proc/$$/status"), "SigIgn"))

	for pid := fmt.Sprint(w.pid("supervisor")); pid != "0"; pid = statusField(w.read("/proc/"+pid+"/status"), "PPid") {
		if pid == fmt.Sprint(c.cmd.Process.Pid) {
			t.Fatal("the supervisor is in the server's process tree")
		}
	}
	ended(t, c.cancel(id), task.Error, task.Cancelled)

	contains(t, "a late refusal", c.refusal("general_task", args{"prompt": "true", "backend": "none"}), "none")
	eventually(t, "only the server is left", func() bool { return len(w.processes()) == 1 })
	children := fmt.Sprintf(`grep -ls '^PPid:.%d$' /proc/[0-9]*/status || true`, c.cmd.Process.Pid)
	eventually(t, "the server has no zombie", func() bool { return w.sh(children) == "" })
}

func statusField(status, name string) string {
	_, rest, _ := strings.Cut(status, "\n"+name+":")
	return strings.Fields(rest)[0]
}
