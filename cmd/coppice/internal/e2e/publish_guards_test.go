//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestTheUsersTextIsNotPushedByWayOfTheAgent(t *testing.T) {
	takesLong(t)
	for name, users := range map[string]string{"uncommitted": "true", "unpushed": "git add -A; git commit -qm mine"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.withRemote()
			c := w.serve()
			w.sh("printf 'my own notes\\nPRIVATE\\n' >notes; echo PRIVATE >>src/a.txt; " + users)
			for _, copying := range []string{"mv notes moved", "cp src/a.txt copy", "(cat notes; echo more) >edited",
				"tail -1 src/a.txt >extracted", "sed 's/^/# /' notes >commented", "head -1 notes >one; tail -1 notes >two"} {
				id := c.work(copying).TaskID
				contains(t, copying, c.publish(id).Error, "of yours", "commit and push")
			}
			id := c.work("echo agent >>notes").TaskID
			contains(t, "a conflict", c.publish(id).Error, "commit and push those first")
			c.work("printf 'PRIVATE\\nagent\\n' >notes", next(id), args{"sync": true, "target": "origin/main"})
			same(t, "lines that a sync has made the task's", c.publish(id).Refused, task.RefusedUnsafeFile)
			same(t, "the remote's branches", w.remote("for-each-ref --format='%(refname:short)'"), "main")

			c.push(c.work("sed -i 1s/1/first/ src/a.txt; echo own >other").TaskID)
			c.push(id, args{"allow_files": []string{"notes"}})
			c.work("echo later >>notes", next(id))
			c.push(id)
		})
	}
}

func TestWorkFromAfterTheLastPushIsNotCalledMerged(t *testing.T) {
	takesLong(t)
	for _, later := range []string{"rm b", "echo c >c", "rm a b"} {
		t.Run(later, func(t *testing.T) {
			w := newWorld(t)
			colleague := w.withRemote()
			c := w.serve()
			id := c.work("echo a >a; echo debug >b", args{"name": "job"}).TaskID
			c.push(id)
			c.work(later, next(id))
			colleague.pushes("main", "git merge -q --squash origin/coppice/job")
			p := c.publish(id)
			same(t, "the reply", fmt.Sprint(p.State, " ", p.Refused, " ", p.Review), "merged closed pending")
			colleague.sh("git fetch -q; git checkout -q --detach origin/main; " + later + "; git add -A")
			same(t, "the next branch", w.remote("rev-parse "+c.push(id).Branch+"^{tree}"), colleague.sh("git write-tree"))
		})
	}
}

func TestADeletedBranchIsNotPushedAgain(t *testing.T) {
	w := newWorld(t)
	w.withRemote()
	c := w.serve()
	id := c.work("echo a >a; echo WITHDRAWN >key", args{"name": "job"}).TaskID
	c.push(id)
	w.remote("branch -qD coppice/job")
	c.revise(id, dropping("key"))
	same(t, "unasked", c.publish(id).Refused, task.RefusedClosed)
	c.push(id, args{"branch": "coppice/job"})
	lacks(t, "the history", w.remote("log --format= --name-only --all"), "key")
}

func TestARefusedNewBranchLeavesTheOldOneInUse(t *testing.T) {
	w := newWorld(t)
	w.withRemote()
	c := w.serve()
	id := c.work("echo a >a", args{"name": "job"}).TaskID
	c.push(id)
	same(t, "a name that the remote declines", c.publish(id, args{"branch": "main/job"}).Refused, task.RefusedProtected)
	contains(t, "a full name", c.refusal("publish_task", args{"task_id": id, "branch": "refs/heads/main"}), "not a valid")
	c.work("echo b >b", next(id))
	same(t, "the next push", c.push(id).Branch, "coppice/job")
}

func TestPublishingNamesEarlierWorkThatItLeavesOut(t *testing.T) {
	w := newWorld(t)
	w.withRemote()
	c := w.serve()
	id := c.work("echo a >a").TaskID
	c.merge(id)
	c.work("echo b >b", next(id))
	contains(t, "the warnings", fmt.Sprint(c.push(id).Warnings), "earlier work of")
}

func TestAPublishedBatchStaysTogether(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.withRemote()
	c := w.serve()
	id := call[task.Waited](c, "batch_tasks", args{
		"backend": "sh", "tasks": []args{{"name": "a", "prompt": "echo a >a"}, {"name": "b", "prompt": "echo b >b"}},
	}).BatchID
	call[task.Published](c, "publish_task", args{"batch_id": id, "branch": "first"})
	files := func() string { return w.remote("diff --name-only main second") }
	c.push("a", args{"branch": "second"})
	same(t, "a new branch for one of them", files(), "a\nb")
	contains(t, "one task's revision", c.refusal("publish_task", args{"task_id": "a", "revision": c.diff("a").Revision}), "batch_id")

	c.merge("b")
	contains(t, "with one merged here", c.publish("a").Error, "has been merged here")
	c.merge("b", args{"undo": true})
	w.sh("coppice discard b")
	contains(t, "with one discarded", fmt.Sprint(c.push("a").Warnings), "is taken off")
	same(t, "the branch", files(), "a")
	w.sh("coppice restore b")
	c.push("b")
	same(t, "the branch after a restore", files(), "a\nb")
}

func TestASyncNamesTheWorkThatOthersTookBack(t *testing.T) {
	w := newWorld(t)
	colleague := w.withRemote()
	c := w.serve()
	id := c.work("echo a >a; echo b >b", args{"name": "job"}).TaskID
	c.push(id)
	colleague.pushes("coppice/job", "rm b")
	contains(t, "the warnings", fmt.Sprint(c.revise(id, args{"sync": true}).Warnings), "take back the task's changes to b")
}

func TestTheUsersTextIsKnownAfterLaterSyncs(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.withRemote()
	c := w.serve()
	id := c.work("echo x >x").TaskID
	w.sh("echo PRIVATE >notes; git add notes; git commit -qm mine")
	c.revise(id, args{"sync": true})
	c.push(id)
	c.work("cp notes copy", next(id))
	c.revise(id, args{"sync": true})
	same(t, "after a sync with the remote's target", c.publish(id).Refused, task.RefusedUnsafeFile)
	w.sh("git push -q origin main:other")
	c.push(id)
}

func TestALineThatIsCommonInTheRepositoryIsNobodys(t *testing.T) {
	w := newWorld(t)
	w.withRemote()
	c := w.serve()
	w.sh("echo guide >>src/a.txt; echo guide >short")
	c.push(c.work("sed -i '1a guide' src/a.txt; echo guide >new").TaskID)
}
