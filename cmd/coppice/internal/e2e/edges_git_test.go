//go:build unix

package e2e

import (
	"testing"

	"github.com/coppice/coppice/runner/task"
)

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
	takesLong(t)
	// With the clock stopped, both hooks make the same commit and the same reflog entry.
	w := newWorld(t, "GIT_AUTHOR_DATE=1700000000 +0000", "GIT_COMMITTER_DATE=1700000000 +0000")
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

func TestACommitMadeDuringSetupSurvivesAHooksCommit(t *testing.T) {
	w := newWorld(t)
	w.write(".coppice.toml", `setup = "[ ! -e ~/merging ] || env -i PATH=$PATH HOME=$HOME git -C ~/repo commit -q --no-verify --allow-empty -m user"`)
	w.sh("git add -A; git commit -qm setup; coppice trust")
	c := w.serve()
	id := c.work("touch new").TaskID
	w.sh("touch ~/merging")
	w.hook(".git/hooks/pre-commit", "git commit -q --no-verify --allow-empty -m hook")
	same(t, "the refusal", c.merge(id, args{"verify": "true"}).Refused, task.RefusedHookFailed)
	same(t, "the branch", w.sh("echo $(git log --format=%s)"), "user setup first")
}
