//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

var large = flag.Bool("large", false, "run the tests that are too long for every run, in their whole length")

// sized returns the size of a load: short in every run, and whole with -large.
func sized(short, whole int) int {
	if *large {
		return whole
	}
	return short
}

func TestEightTasksOnGosOwnSource(t *testing.T) {
	if !*large {
		t.Skip("scripts/soak runs this, with -large")
	}
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	w := emptyWorld(t)
	t.Log("files:", w.sh("cp -R "+strings.TrimSpace(string(goroot))+"/src/. .; chmod -R u+w .; git init -q; git add -A; git -c gc.auto=0 commit -qm go; git ls-files | wc -l"))
	before, c := w.fingerprint(), w.serve()
	wait, open := w.gate()
	packages := strings.Fields("bufio bytes flag io log path sort strings")
	var starts []pending
	for _, p := range packages {
		script := fmt.Sprintf("echo holding; %s; echo // edited >>%s/%[2]s.go; echo package %[2]s >%[2]s/new.go; rm %[2]s/example_test.go", wait, p)
		starts = append(starts, c.begin("general_task", isolated, args{"prompt": script, "name": p, "background": true, "edit_scope": []string{p}}))
	}
	for _, p := range starts {
		c.held(decode[task.Handle](c, p).TaskID)
	}
	open()
	for i, report := range call[task.Waited](c, "wait_tasks", args{"task_ids": packages}).Tasks {
		p := task.Path(packages[i])
		want := paths(p+"/"+p+".go", p+"/example_test.go", p+"/new.go")
		slices.Sort(want)
		same(t, "files_touched", report.FilesTouched, want)
		same(t, "scope_violations", report.ScopeViolations, paths())
	}
	same(t, "the checkout's files and index are untouched", w.fingerprint() == before, true)
	for _, p := range packages {
		c.land(p)
	}
	same(t, "the result", w.sh("git status --short; git diff --name-only HEAD~8 | grep -c .; git worktree list | grep -c ."), "24\n1")
}
