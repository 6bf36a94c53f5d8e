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

func TestARealModuleGoesFromItsRemoteToALanding(t *testing.T) {
	if !*large {
		t.Skip("scripts/soak runs this, with -large")
	}
	found, err := exec.Command("sh", "-c", "go env GOROOT GOCACHE; go list -m -f {{.Dir}} github.com/spf13/pflag").Output()
	must(t, err)
	dirs := strings.Split(string(found), "\n")
	w := emptyWorld(t, "PATH="+bin+":"+dirs[0]+"/bin", "GOCACHE="+dirs[1], "GOTOOLCHAIN=local", "GOPROXY=off", "CGO_ENABLED=0")
	w.sh("cp -R " + dirs[2] + `/. .; chmod -R u+w .; echo 'verify = "go test -vet=off -run Bool . | tail -20"' >.coppice.toml
		git init -q; git add -A; git commit -qm module; coppice trust`)
	pushUpstream := w.addRemote()
	w.sh("git checkout -qb elsewhere; echo broken >elsewhere.go; git add -A; git commit -qm elsewhere")
	c := w.serve()
	names := func(reply, target string) {
		t.Helper()
		same(t, "the target in "+reply, target, "origin/main")
	}

	h := c.start(`printf 'package pflag\n\nfunc Greeting() string { return "hello" }\n' >greeting.go`, isolated, args{"base": "origin/main"})
	names("the handle", h.Worktree.Target)
	names("the result", c.wait(h.TaskID).Worktree.Target)
	pushUpstream(`printf 'package pflag\n\nfunc Greeting() string { return "hi" }\n' >upstream.go`)
	synced := c.work("test -e upstream.go; test ! -e elsewhere.go", syncing(h.TaskID))
	names("the sync's result", synced.Worktree.Target)
	same(t, "the work after the sync", synced.FilesTouched, paths("greeting.go"))
	names("the diff", c.diff(h.TaskID).Target)

	refused := w.refusesMerge(c, h.TaskID, nil, task.RefusedVerifyFailed)
	names("the refusal", refused.Target)
	contains(t, "the check's output", refused.Verify.OutputTail, "Greeting redeclared")
	names("the follow-up's result", c.work("sed -i s/Greeting/Welcome/ greeting.go", continuing(h.TaskID)).Worktree.Target)
	reviewed := c.diff(h.TaskID)
	names("the second diff", reviewed.Target)
	landed := c.land(h.TaskID, args{"revision": reviewed.Revision})
	names("the landing", landed.Target)
	same(t, "the branch that moved, and its check", fmt.Sprintln(landed.Branch, landed.Verify.Passed), "main true\n")
	same(t, "what a push gives the remote", w.sh("git push -q origin main; git diff --name-status origin/main@{1} origin/main"), "A\tgreeting.go")
}
