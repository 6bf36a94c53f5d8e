//go:build unix

package e2e

import (
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// git allows in a branch's name every space but the ASCII one.
func TestABranchWithAWideSpaceInItsNameIsNotOverwritten(t *testing.T) {
	const branch = "my\u3000work\u00a0"
	w := newWorld(t)
	w.sh("git checkout -qb " + branch + "; echo mine >mine; git add -A; git commit -qm Mine; git checkout -q main")
	c := w.serve()
	r := c.work("echo new >new")
	w.refusesMerge(c, r.TaskID, args{"strategy": "branch", "branch": branch}, task.RefusedNoTarget)

	w.sh("git checkout -q " + branch + "; git rebase -q --exec false main || true")
	w.refusesMerge(c, r.TaskID, args{"target": branch}, task.RefusedBusy)
}

func TestABranchIsNotMovedThroughAnAlias(t *testing.T) {
	w := newWorld(t)
	w.sh("git symbolic-ref refs/heads/master refs/heads/main")
	c := w.serve()
	r := c.work("echo new >new", args{"base": "master"})
	w.refusesMerge(c, r.TaskID, args{"target": "master"}, task.RefusedNoTarget)
	w.refusesMerge(c, r.TaskID, args{"strategy": "branch", "branch": "master"}, task.RefusedNoTarget)
	c.land(r.TaskID)
	same(t, "the checkout", w.sh("git status --short; cat new"), "new")
}
