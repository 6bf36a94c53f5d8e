//go:build linux

package e2e

import (
	"syscall"
	"testing"
)

const gitPosition = "git rev-parse HEAD; git status --short --branch; git rev-parse -q --verify MERGE_HEAD || true"

func TestACheckThatMovesHeadChangesNoWork(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("touch x; git add x; git commit -qm x; touch staged; git add staged; "+gitPosition, args{"branch": "job"})
	id, position := r.TaskID, r.Response
	w.sh("touch user.txt; git add user.txt; git commit -qm user")
	for _, check := range []string{
		"git commit -qm check && git merge --no-edit main && test -f x",
		"git checkout --detach main",
		"git commit -qm check && git merge --no-commit main",
	} {
		r = c.work(gitPosition, args{"continue_task": id, "verify": check})
		same(t, "the position before "+check, r.Response, position)
		same(t, "files_touched after "+check, r.FilesTouched, paths("staged", "x"))
		contains(t, "the warnings", lines(r.Warnings), "HEAD moved during the check")
	}
	h := c.start("echo $PPID >~/supervisor",
		args{"continue_task": id, "verify": "git commit -qm check; git rebase -x false main || echo holding; " + forever})
	c.held(h.TaskID)
	same(t, "the diff during a check", changed(c.diff(id)), []string{"added staged", "added x"})
	must(t, syscall.Kill(w.pid("supervisor"), syscall.SIGKILL))
	same(t, "files_touched after a kill", c.wait(id).FilesTouched, paths("staged", "x"))
	same(t, "the last position", c.work(gitPosition, args{"continue_task": id, "verify": "true"}).Response, position)
	same(t, "the landing", c.land(id).Paths, paths("staged", "x"))
	same(t, "the user's file", w.has("user.txt"), true)
}
