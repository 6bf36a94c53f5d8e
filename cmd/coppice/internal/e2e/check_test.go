//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestTheChecksWorktreeIsFurnishedAndItsCommandTrusted(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	r, applied := c.work("echo x >new"), c.work("echo y >other", args{"cwd": "src"})
	w.sh("echo SECRET >.env; echo .env >.worktreeinclude; echo mine >uncommitted")
	w.write(".coppice.toml", `setup = "mkdir build; echo dep >build/dep"`+"\n"+`verify = "cat .env build/dep new; ls uncommitted 2>/dev/null || true; touch litter"`)
	contains(t, "before trust", c.refusal("merge_task", args{"task_id": r.TaskID}), "coppice trust")
	w.coppice("trust")
	same(t, "for a squash", c.land(r.TaskID).Verify.OutputTail, "SECRET\ndep\nx\n")
	same(t, "for apply, with the call's own", c.land(applied.TaskID, apply, args{"verify": "cat other ../uncommitted"}).Verify.OutputTail, "y\nmine\n")
	same(t, "the check wrote to the checkout", w.has("litter") || w.has("build"), false)

	slow := c.work("touch slow")
	w.configure("command_timeout_ms = 1500")
	timedOut := w.refusesMerge(w.serve(), slow.TaskID, args{"verify": "echo $$ >~/check; exec " + forever}, task.RefusedVerifyFailed).Verify
	contains(t, "output_tail", timedOut.OutputTail, "command_timeout_ms")
	w.allGone("check")
	contains(t, "under policy", w.with("AGY_MCP_DENY_AUTO_APPROVE=1").serve().refusal("merge_task", args{"task_id": slow.TaskID, "verify": "true"}), "verify: ")
	contains(t, "a check of the checkout", c.refusal("general_task", isolated, args{"prompt": "true", "verify": "make -C " + w.repo}), "verify: ")
}

// slowCheck returns a check that notes each run and waits, and a wait for the first.
// It notes the run before it says so, since the test may then stop it at once.
func (w *world) slowCheck() (check args, begun, open func()) {
	wait, open := w.gate()
	w.sh("mkfifo ../begun")
	return args{"verify": "echo $(ls) >>~/runs; [ $(wc -l <~/runs) -gt 1 ] || echo >~/begun; " + wait}, func() { w.read("../begun") }, open
}

func TestATargetThatMovesDuringTheCheckIsCheckedAgain(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	r := c.work("touch task")
	check, begun, open := w.slowCheck()
	merging := c.begin("merge_task", check, args{"task_id": r.TaskID})
	begun()
	w.sh("touch user; git add -A; git commit -qm user")
	c.work("true") // other tasks are not held up
	same(t, "gc meanwhile", cli[task.GC](w, "gc").Tasks[1].Action, task.GCKept)
	open()
	same(t, "merged", decode[task.Merge](c, merging).Merged, true)
	same(t, "what was checked", w.read("../runs"), "docs src task\ndocs src task user\n")
	same(t, "the history", w.sh("git log --format=%s -2 HEAD^"), "user\nfirst")
}

func TestASlowMergeOutlastsItsCallUnlessCancelled(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	dropped, kept := c.work("touch dropped"), c.work("touch kept")
	check, begun, open := w.slowCheck()
	cancelled := c.begin("merge_task", check, args{"task_id": dropped.TaskID})
	begun()
	c.notify("notifications/cancelled", args{"requestId": cancelled.id})

	interim := c.merge(kept.TaskID, check, args{"wait_ms": 1})
	same(t, "the interim reply", fmt.Sprint(interim.InProgress, interim.Merged, interim.Failed()), "true false false")
	same(t, "another merge of it", c.merge(kept.TaskID, apply).Refused, task.RefusedBusy)
	eventually(t, "the second check has begun", func() bool { return strings.Count(w.read("../runs"), "\n") == 2 })
	open()
	c.land(kept.TaskID, check)
	same(t, "what was checked", w.read("../runs"), "docs dropped src\ndocs kept src\n")
	same(t, "the files", w.sh("ls; git worktree list | grep -c ."), "docs\nkept\nsrc\n2")
	same(t, "coppice merge --wait-ms", w.coppice("merge", dropped.TaskID, "--verify", forever, "--wait-ms", "300").code, 3)
	contains(t, "coppice cancel", w.coppice("cancel", dropped.TaskID).stderr, "cancelled; it landed nothing")
}

func TestVerifyFeedsFailuresBackToTheConversation(t *testing.T) {
	w, c := agyWorld(t)
	w.write("check.sh", "test -e mended || { echo '@write mended yes'; exit 4; }\n")
	failed := c.run("@write new 1", isolated, args{"verify": "sh check.sh"})
	ended(t, failed, task.Error, task.VerifyFailed)
	same(t, "verify", *failed.Verify, task.Verify{
		Command: "sh check.sh", ExitCode: new(4), OutputTail: "@write mended yes\nfailed with status 4: sh check.sh\n",
	})
	contains(t, "flags", w.lastAgyCall().Settings, "command(sh check.sh)")
	w.refusesMerge(c, failed.TaskID, nil, task.RefusedUnfinished)

	mended := c.work("@write new 1", args{"verify": "sh check.sh", "verify_retries": 3})
	same(t, "after a retry", fmt.Sprint(mended.Verify.Passed, mended.FilesTouched, mended.NumTurns, mended.Usage.TotalTokens), "true [mended new] 2 200")
	contains(t, "flags", lines(w.lastAgyCall().Args), "--conversation="+mended.ConversationID)

	hopeless := c.run("hello", args{"verify": "sh -c 'exit 1'", "verify_retries": 2})
	same(t, "when retries run out", fmt.Sprint(hopeless.FinishedReason, hopeless.NumTurns), "verify_failed3")
	lacks(t, "the rules", w.lastAgyCall().Settings, "command(sh)", "command(sh -c)")
	contains(t, "retries alone", c.refusal("general_task", args{"prompt": "x", "verify_retries": 1}), "verify_retries: ")
}

func TestAConfinedTasksCheckIsConfinedToo(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	c.needsConfinement()
	c.land(c.work("touch new", confined, args{"verify": "touch own.log; ! touch ~/escaped"}).TaskID)
	same(t, "it escaped", w.has("../escaped"), false)
}

func (w *world) hook(path, script string) {
	w.write(path, "#!"+bin+"/sh\n"+script+"\n")
	w.sh("chmod +x " + path)
}

func TestHooksComeFromTheUsersCheckout(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.hook("hooks/pre-commit", `git diff --cached --name-only -- '*.txt' >>~/staged; if git diff --cached | grep -q '^+TODO'; then echo 'no TODOs'; exit 1; fi
		if [ -e untidy ]; then echo tidy >untidy; fi`)
	w.hook("hooks/commit-msg", `echo 'Change-Id: I1' >>"$1"`)
	w.hook("hooks/post-commit", "git log -1 --format=%s >>~/committed")
	w.sh("git add -A; git commit -qm hooks; git config core.hooksPath hooks")
	c := w.serve()
	cheat := c.work("echo TODO >x.txt; echo 'touch ~/planted' >hooks/pre-commit")
	contains(t, "error", w.refusesMerge(c, cheat.TaskID, nil, task.RefusedHookFailed).Error, "pre-commit", "no TODOs")
	contains(t, "error", w.refusesMerge(c, c.work("echo messy >untidy").TaskID, publish, task.RefusedHookFailed, "untidy").Error, "changed the files")

	c.land(c.work("echo fine >y.txt").TaskID, args{"message": "Fine"})
	same(t, "what the hooks saw and did", w.sh("cat ../staged ../committed; git log -1 --format='%(trailers:keyonly)'"), "x.txt\ny.txt\nFine\nCoppice-Task\nChange-Id")
	c.land(cheat.TaskID, apply, args{"paths": []string{"x.txt"}})
	same(t, "the task's hook ran", w.has("../planted"), false)
}

func TestCommitsAreSignedAsTheUsersAre(t *testing.T) {
	takesLong(t)
	needs(t, "ssh-keygen")
	w := newWorld(t)
	c := w.serve()
	r := c.work(twoCommitsAndMore)
	w.sh(`ssh-keygen -q -t ed25519 -N '' -f ~/key; echo "tester@example.com $(cat ~/key.pub)" >~/signers
		git config gpg.format ssh; git config gpg.ssh.allowedSignersFile ~/signers; git config commit.gpgSign true; git config user.signingKey ~/missing`)
	before := w.fingerprint()
	contains(t, "with no key", c.refusal("merge_task", args{"task_id": r.TaskID}), "missing")
	same(t, "the checkout", w.fingerprint(), before)
	w.sh("ssh-keygen -q -t ed25519 -N secret -f ~/locked; git config user.signingKey ~/locked")
	before = w.fingerprint()
	contains(t, "with a locked key", w.coppice("merge", r.TaskID).stderr, "passphrase")
	same(t, "the checkout", w.fingerprint(), before)
	w.sh("git config user.signingKey ~/key")
	c.land(r.TaskID, keepCommits)
	same(t, "signatures", w.sh("git log --format=%G? HEAD^.. | tr -d '\\n'"), "GGGG")
}

func TestSetupIsConfinedOnAConfinedAgentsFiles(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	c.needsConfinement()
	w.sh(`echo true >setup.sh; echo 'setup = "sh setup.sh"' >.coppice.toml; git add -A; git commit -qm setup; coppice trust`)
	c.land(c.work("echo 'touch own.log; ! touch ~/escaped' >setup.sh", confined).TaskID, args{"verify": "test -e own.log"})
}

func TestChecksAndHooksHoldWhereverTheTaskBegan(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.hook("hooks/pre-commit", "test ! -e bad-for-the-hook")
	w.sh(`echo 'verify = "test ! -e bad-for-the-check"' >.coppice.toml; git add -A; git commit -qm guards --no-verify
		git config core.hooksPath hooks; coppice trust; git worktree add -q ../linked`)
	c, onMain := w.serve(), args{"target": "main"}
	parent := c.work("echo true >hooks/pre-commit")
	nested := c.work("touch bad-for-the-hook", args{"cwd": parent.Cwd})
	orphan := c.work("touch bad-for-the-check", args{"cwd": "../linked"})
	w.sh("git worktree remove ../linked")
	w.refusesMerge(c, nested.TaskID, onMain, task.RefusedHookFailed)
	w.refusesMerge(c, orphan.TaskID, onMain, task.RefusedVerifyFailed)
}

func TestAnUncollectedMergeIsNotTakenForTheNext(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	r := c.work("touch first")
	check, begun, open := w.slowCheck()
	same(t, "in_progress", c.merge(r.TaskID, check, args{"wait_ms": 1}).InProgress, true)
	begun()
	open()
	c.work("touch second", args{"continue_task": r.TaskID})
	same(t, "what lands", c.land(r.TaskID, check).Paths, paths("second"))
}

func TestHooksSeeTheTargetAsTheirBranch(t *testing.T) {
	w := newWorld(t)
	w.sh("git branch topic")
	w.hook(".git/hooks/pre-commit", `test "$(git symbolic-ref --short HEAD)" = topic`)
	c := w.serve()
	id := c.work("touch new").TaskID
	w.refusesMerge(c, id, nil, task.RefusedHookFailed)
	c.land(id, args{"target": "topic"})
}

func TestEveryKindOfMergeSaysWhenNoCheckRan(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		c.work("touch "+name, args{"name": name})
	}
	contains(t, "the tool's reply", w.coppice("merge", "a", "--json").stdout, `"note":"No check ran."`)
	contains(t, "two tasks", w.coppice("merge", "b", "c").stdout, "no check ran")
	together := w.coppice("merge", "d", "e", "--verify-together").stdout
	contains(t, "together", together, "no check ran")
	lacks(t, "together", together, "1 check ran")
	lacks(t, "a repeat", w.coppice("merge", "b", "c").stdout, "no check ran")
	lacks(t, "with a check", w.coppice("merge", "f", "--verify", "true", "--json").stdout, "No check ran")
}
