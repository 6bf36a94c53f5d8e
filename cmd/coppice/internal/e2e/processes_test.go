//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASmallTaskStartsFewGitProcesses(t *testing.T) {
	w := newWorld(t)
	// git writes a file there for each of its processes, those that it starts itself too.
	traces := w.dir + "/traces"
	must(t, os.Mkdir(traces, 0o700))
	c := w.with("GIT_TRACE2=" + traces).serve()
	delegate := func() (commands []string) {
		id := c.work("echo edited >>src/b.txt; echo new >new").TaskID
		contains(t, "the patch", c.diff(id).Patch, "+edited", "+new")
		same(t, "discarded", c.discard(id).Discarded, true)
		files, _ := filepath.Glob(traces + "/*")
		for _, file := range files {
			_, rest, _ := strings.Cut(w.read(file), " cmd_name ")
			commands = append(commands, strings.Fields(rest)[0])
			must(t, os.Remove(file))
		}
		return commands
	}
	first := delegate()
	if !w.has(w.state + "/manifests") {
		t.Skip("this file system's stamps are not relied on")
	}
	if len(first) > 20 || len(first) == 0 {
		t.Errorf("the first task of a repository started %d: %s", len(first), first)
	}
	w.sh("echo mine >>src/a.txt; echo mine >untracked")
	second := delegate()
	if len(second) > 20 {
		t.Errorf("a task from a checkout with edits started %d: %s", len(second), second)
	}
	lacks(t, "the second task's commands", lines(second), "status")
	t.Log(len(first), first, len(second), second)
}
