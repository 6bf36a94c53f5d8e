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

func TestTheUsersCommitsSurviveWhateverAHookDoesMeanwhile(t *testing.T) {
	const (
		user  = "env -i PATH=$PATH HOME=$HOME git -C ~/repo commit -q --no-verify --allow-empty -m user; "
		hook  = "git commit -q --no-verify --allow-empty -m hook; "
		noLog = "git config core.logAllRefUpdates false; rm -r .git/logs"
	)
	for name, each := range map[string]struct{ repository, hook, history string }{
		"a stash":                     {"", user + "git stash -q --keep-index; git stash pop -q --index; exit 1", "user first"},
		"a reset":                     {"", user + "git reset -q --hard HEAD", "user first"},
		"commits on top":              {"", user + hook + hook, "user first"},
		"an amend":                    {"", user + "git commit -q --no-verify --amend -m hook", "user first"},
		"a commit beneath":            {"", hook + user + "exit 0", "user hook first"},
		"a log with a gap":            {"git commit -q --allow-empty -m old; git commit -q --allow-empty --amend -m mine; git reflog expire --expire-unreachable=now --all", hook, "mine first"},
		"an amend, with an empty log": {"git reflog expire --expire=now --all", "git commit -q --no-verify --amend -m hook", "first"},
		"a scrubbed environment":      {"", "env -i PATH=$PATH HOME=$HOME " + hook, "first"},
		"a commit, with no log":       {noLog, hook, "first"},
		"on top, with no log":         {noLog, user + hook, "hook user first"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c := w.serve()
			id := c.work("touch new").TaskID
			w.sh(each.repository)
			w.hook(".git/hooks/pre-commit", each.hook)
			same(t, "the refusal", c.merge(id, args{"dry_run": true}).Refused, task.RefusedHookFailed)
			same(t, "the branch", w.sh("echo $(git log --format=%s)"), each.history)
		})
	}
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

func TestAHookThatCommitsLeavesAnUnbornBranchUnborn(t *testing.T) {
	w := emptyWorld(t)
	w.sh("git init -q")
	c := w.serve()
	id := c.work("touch new").TaskID
	w.hook(".git/hooks/pre-commit", "git commit -q --no-verify --allow-empty -m hook")
	same(t, "the refusal", c.merge(id).Refused, task.RefusedHookFailed)
	same(t, "the branches", w.sh("git for-each-ref refs/heads"), "")
}
