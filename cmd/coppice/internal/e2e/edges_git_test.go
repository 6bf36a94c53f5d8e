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

func TestAHookThatCommitsMovesNoBranch(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("touch new").TaskID
	for _, ending := range []string{"exit 0", "exit 1"} {
		w.write(".git/hooks/pre-commit", "#!/bin/sh\ngit commit -q --no-verify -m mine\n"+ending)
		w.sh("chmod +x .git/hooks/pre-commit")
		w.refusesMerge(c, id, nil, task.RefusedHookFailed)
	}

	w.write(".git/hooks/pre-commit", "#!/bin/sh\n[ -e ~/once ] && exit\ntouch ~/once\nenv -i PATH=$PATH HOME=$HOME git -C ~/repo commit -q --no-verify --allow-empty -m meanwhile")
	c.land(id, args{"message": "landed"})
	same(t, "the user's own commit, made while a hook ran", w.sh("git log --format=%s"), "landed\nmeanwhile\nfirst")
}
