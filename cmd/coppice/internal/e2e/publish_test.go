//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// withRemote gives the repository the remote origin, and returns a colleague's clone of that.
func (w *world) withRemote() (colleague *world) {
	w.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git fetch -q; " +
		"git branch -qu origin/main; git clone -q ../remote.git ../colleague")
	return w.in("../colleague")
}

// pushes has a colleague commit what a script changes to a branch of the remote.
func (w *world) pushes(branch, script string) {
	w.t.Helper()
	w.sh(fmt.Sprintf("git fetch -q; git checkout -q --detach origin/%[1]s; %s; git add -A; git commit -qm theirs; "+
		"git push -q origin HEAD:%[1]s", branch, script))
}

func (w *world) remote(command string) string { return w.sh("git -C ~/remote.git " + command) }

func (c *client) publish(id string, more ...args) *task.Published {
	c.t.Helper()
	return call[task.Published](c, "publish_task", append(more, args{"task_id": id})...)
}

func (c *client) push(id string, more ...args) *task.Published {
	c.t.Helper()
	p := c.publish(id, more...)
	if !p.Pushed || p.Failed() {
		c.t.Fatalf("not pushed: %s", asJSON(p))
	}
	return p
}

func TestPublishingSendsOnlyTheCheckedWork(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	same(t, "with no remote", c.publish(c.work("touch x").TaskID).Refused, task.RefusedNoTarget)
	colleague := w.withRemote()
	w.sh(commitOf("unpushed") + "; git tag -am private v1 HEAD~; git config push.followTags true; echo mine >>src/a.txt; echo mine >untracked")
	colleague.pushes("main", "echo theirs >theirs")
	r := c.work("# Add one\necho secret >one; git add one; git commit -qm draft; echo 1 >one; sed -i 1s/1/first/ src/a.txt; touch stray",
		args{"name": "job", "edit_scope": []string{"one", "src"}, "verify": "test ! -e theirs || test -e $HOME/pass"})
	refs := w.remote("for-each-ref")

	same(t, "out of scope", c.publish("job").Refused, task.RefusedScope)
	c.revise("job", dropping("stray"))
	same(t, "a stale revision", c.publish("job", args{"revision": r.Revision}).Refused, task.RefusedStaleRevision)
	same(t, "a check that fails on the target", c.publish("job").Refused, task.RefusedVerifyFailed)
	w.write("../pass", "")
	contains(t, "the target itself", c.refusal("publish_task", args{"task_id": "job", "branch": "main"}), "never pushed to")
	contains(t, "an unknown remote", c.refusal("publish_task", args{"task_id": "job", "remote": "--all"}), "only origin")
	for hook, want := range map[string]task.Code{".git/hooks/pre-push": task.RefusedHookFailed, "../remote.git/hooks/pre-receive": task.RefusedProtected} {
		w.write(hook, "#!/bin/sh\necho Not today. >&2; exit 1")
		w.sh("chmod +x " + hook)
		refused := c.publish("job")
		w.sh("rm " + hook)
		same(t, hook, refused.Refused, want)
		contains(t, "its words", refused.Error, "Not today.")
	}
	w.sh("mv ../remote.git ../away")
	same(t, "out of reach", c.publish("job").Refused, task.RefusedUnreachable)
	w.sh("mv ../away ../remote.git")
	same(t, "after the refusals", w.remote("for-each-ref")+c.diff("job").Target, refs+"main")

	p := c.push("job", args{"revision": c.diff("job").Revision, "pull_request": true})
	same(t, "the reply", fmt.Sprint(p.Branch, " ", p.Target, " ", p.State, " ", p.Review, len(p.Checks)), "coppice/job origin/main pushed pending1")
	contains(t, "the warnings", lines(p.Warnings), "neither GitHub nor GitLab", "commits of yours", "uncommitted changes")
	same(t, "the remote", w.remote("for-each-ref --format='%(refname:short)'"), "coppice/job\nmain")
	same(t, "the branch", changedLines(w.remote("log -p --format= main..coppice/job")+"\n"), "+1 -1 +first ")
	same(t, "its commit", w.remote("log --format=%H%s main..coppice/job"), p.Commit+"# Add one")
	same(t, "a second time", c.publish("job").Pushed, false)
	same(t, "a name that is taken", c.publish(c.work("touch y").TaskID, args{"branch": "coppice/job"}).Refused, task.RefusedNoTarget)
}

func TestOtherPeoplesCommitsAreKeptAndAreNotTheTasksWork(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c, colleague := w.serve(), w.withRemote()
	id := c.work("seq 5 >new; sed -i 1s/1/first/ src/a.txt", args{"name": "job", "edit_scope": []string{"new", "src/a.txt"}}).TaskID
	first := c.push(id).Commit
	colleague.pushes("coppice/job", "echo theirs >docs/guide.md; sed -i s/5/five/ new; sed -i s/30/thirty/ src/a.txt")
	colleague.pushes("main", "echo more >src/b.txt")
	c.work("sed -i s/1/one/ new", next(id))
	rejected := c.publish(id)
	same(t, "the push", rejected.Refused, task.RefusedRejected)
	contains(t, "the advice", rejected.Error, "sync")

	c.revise(id, args{"sync": true})
	diff := c.diff(id)
	same(t, "the work", fmt.Sprint(changedLines(diff.Patch), diff.ScopeViolations), "+one +2 +3 +4 +five -1 +first []")
	w.rewind(id, 2)
	same(t, "after a rewind past the sync", c.publish(id).Refused, task.RefusedRejected)
	c.revise(id, args{"sync": true})
	c.push(id)
	same(t, "the request's diff", changedLines(w.remote("diff main...coppice/job")+"\n"),
		"-guide +theirs +one +2 +3 +4 +five -1 +first -30 +thirty ")
	same(t, "the history", w.remote("log --first-parent --format=%s "+first+"..coppice/job"), "sed -i s/1/one/ new\nMerge origin/main\ntheirs")

	// They merge the target in, and settle a conflict with it. Then they change a line that the task changes too.
	colleague.pushes("main", "sed -i 1s/1/uno/ src/a.txt")
	colleague.pushes("coppice/job", "git merge -q origin/main || true; git show HEAD:src/a.txt | sed 1s/first/settled/ >src/a.txt")
	same(t, "a sync after their merge", c.revise(id, args{"sync": true}).Error, "")
	same(t, "nothing is new", c.publish(id).Pushed, false)
	colleague.pushes("coppice/job", "sed -i s/3/drei/ new")
	c.work("sed -i s/3/three/ new", next(id))
	same(t, "a conflict", c.revise(id, args{"sync": true}).Paths, paths("new"))
	c.work("true", next(id), args{"sync": true})
	same(t, "with the markers", c.publish(id).Refused, task.RefusedConflict)
	c.work("echo both >new", next(id))
	c.push(id)
	same(t, "the request's diff", changedLines(w.remote("diff main...coppice/job")+"\n"), "-guide +theirs +both -uno +settled -30 +thirty ")
}

func TestAPublishedTaskIsMergedOnceItsTargetHasTheWork(t *testing.T) {
	takesLong(t)
	for name, script := range map[string]string{
		"merge":  "git merge -q --no-ff --no-edit origin/coppice/job",
		"squash": "git merge -q --squash origin/coppice/job; git commit -qm squashed",
		"rebase": "git cherry-pick HEAD..origin/coppice/job",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c, colleague := w.serve(), w.withRemote()
			id := c.work("echo 1 >new", args{"name": "job"}).TaskID
			c.push(id)
			c.work("echo 2 >>new", next(id))
			c.push(id)
			colleague.pushes("main", "touch other")
			w.sh("git fetch -q")
			same(t, "before", c.list()[0].Review, task.Pending)
			if name == "squash" {
				c.work("echo later >later", next(id))
			}
			colleague.sh("git fetch -q; git checkout -q --detach origin/main; " + script + "; git push -q origin HEAD:main :coppice/job")
			colleague.pushes("main", "echo rewritten >new")
			w.sh("git fetch -qp")
			if name != "squash" {
				same(t, "after", c.list()[0].Review, task.Merged)
				same(t, "a later call", c.publish(id).State, task.RequestMerged)
				return
			}
			same(t, "with later work", fmt.Sprint(c.list()[0].Review, changedLines(c.diff(id).Patch)), "pending+later ")
			same(t, "its next branch", c.push(id).Branch, "coppice/job-2")
			same(t, "that has", changedLines(w.remote("diff main...coppice/job-2")+"\n"), "+later ")
		})
	}
}

func TestABatchIsPublishedOnOneBranch(t *testing.T) {
	w := newWorld(t)
	c, colleague := w.serve(), w.withRemote()
	id := c.batch(args{"verify": "echo ran >>$HOME/checks"}, step("a", "seq 9 >a"), step("b", "echo 10 >>a", "a"), step("c", "echo c >c")).BatchID
	same(t, "a dependant alone", c.publish("b").Refused, task.RefusedDependency)
	w.write("../checks", "")
	whole := args{"batch_id": id, "branch": "all"}
	p := call[task.Published](c, "publish_task", whole, args{"revision": call[task.Diff](c, "diff_task", args{"batch_id": id}).Revision})
	same(t, "the push", fmt.Sprint(p.Error, len(p.Tasks), w.read("../checks"), w.remote("rev-list --count main..all")), "3ran\n3")

	colleague.pushes("all", "sed -i s/^1$/one/ a; echo theirs >theirs")
	c.work("echo more >>c", next("c"))
	for _, name := range []string{"a", "b", "c"} {
		same(t, "a sync", c.revise(name, args{"sync": true}).Error, "")
	}
	c.push("c")
	same(t, "the branch", changedLines(w.remote("diff main...all")+"\n"), "+one +2 +3 +4 +5 +6 +7 +8 +9 +10 +c +more +theirs ")
	colleague.pushes("main", "git merge -q --squash origin/all")
	same(t, "the state", call[task.Published](c, "publish_task", whole).State, task.RequestMerged)
	same(t, "the tasks", len(c.list(args{"review": "merged"})), 3)
}

func TestAPushWhoseOutcomeWasLostIsFoundAgain(t *testing.T) {
	w := newWorld(t)
	w.withRemote()
	c := w.serve()
	id := c.work("touch new", args{"name": "job"}).TaskID
	w.write("../remote.git/hooks/post-receive", "#!/bin/sh\nrm $0; echo $$ >~/hook; "+forever)
	w.sh("chmod +x ../remote.git/hooks/post-receive")
	publishing := w.command("coppice", "publish", "job")
	must(t, publishing.Start())
	eventually(t, "the push has arrived", func() bool { return w.has("../hook") && w.read("../hook") != "" })
	w.killJob(id)
	_ = publishing.Wait()
	eventually(t, "the caller has ended what the killed push left running", func() bool { return !alive(w.pid("hook")) })

	p := c.publish(id)
	same(t, "the retry", fmt.Sprint(p.Error, p.Pushed, p.NeedsSync, p.Commit), fmt.Sprint(false, false, w.remote("rev-parse coppice/job")))
}

func TestAPushOutlivesItsWait(t *testing.T) {
	w := newWorld(t)
	w.withRemote()
	c := w.serve()
	id := c.work("touch new", args{"name": "job", "verify": "! test -e ~/begun || { echo >~/begun; cat ~/open; }"}).TaskID
	w.sh("mkfifo ../begun ../open")
	same(t, "a short wait", w.coppice("publish", "job", "--wait-ms", "0").code, 3)
	w.read("../begun")
	contains(t, "coppice list", w.sh("coppice list"), "publishing")
	same(t, "a merge meanwhile", c.merge(id).Refused, task.RefusedBusy)
	waiting := c.begin("wait_tasks", args{"task_ids": []string{id}})
	w.sh("rm ../begun; echo >../open")
	same(t, "the wait's result", decode[task.Waited](c, waiting).Tasks[0].Job.Published.Commit, w.remote("rev-parse coppice/job"))
	p := c.publish(id)
	same(t, "the same call again", fmt.Sprint(p.Pushed, len(p.Checks)), "true 1")
	same(t, "and once more", c.publish(id).Pushed, false)

	c.work("touch more", next(id))
	w.sh("mkfifo ../begun")
	same(t, "a second push", c.publish(id, args{"wait_ms": 0}).InProgress, true)
	w.read("../begun")
	w.coppice("cancel", "job")
	same(t, "the branch after a cancel", w.remote("rev-parse coppice/job"), p.Commit)
}
