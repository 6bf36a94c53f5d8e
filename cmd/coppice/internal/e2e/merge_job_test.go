//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// endlessCheck notes its process, which begun waits for.
func (w *world) endlessCheck() (check string, begun func()) {
	w.sh("mkfifo ../begun")
	return "echo $$ >~/check; echo >~/begun; exec " + forever, func() { w.read("../begun") }
}

func TestAMergeOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	for _, stop := range []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(stop.String(), func(t *testing.T) {
			w := newWorld(t)
			c := w.serve()
			id := c.work("touch new").TaskID
			check, begun, open := w.slowCheck()
			check["verify"] = fmt.Sprint(`echo "says $CALLERS_OWN"; `, check["verify"])
			merge := w.with("CALLERS_OWN=hello").command("coppice", "merge", id, "--verify", check["verify"].(string))
			must(t, merge.Start())
			begun()
			_, _ = merge.Process.Signal(stop), merge.Wait()

			contains(t, "coppice list", w.sh("coppice list"), "merging")
			same(t, "coppice wait", w.coppice("wait", "--wait-ms", "0").code, 3)
			eventually(t, "a watch has the check's output", func() bool {
				watch := call[task.Watch](c, "watch_task", args{"task_id": id})
				return !watch.Finished && watch.Job.Running() && strings.Contains(watch.Job.Output, "says hello")
			})
			same(t, "other arguments", c.merge(id, apply).Refused, task.RefusedBusy)
			waiting := c.begin("wait_tasks", args{"task_ids": []string{id}})
			open()
			report := decode[task.Waited](c, waiting).Tasks[0]
			same(t, "the wait's result", fmt.Sprint(report.Job.Merge.Merged, " ", report.Review), "true merged")
			same(t, "the commit", c.land(id, check).Commit, w.sh("git rev-parse HEAD"))
			same(t, "what was checked", w.read("../runs"), "docs new src\n")
			same(t, "the job, once a call has its result", cli[task.List](w, "list").Tasks[0].Job == nil, true)
		})
	}
}

func TestAMergeOutlivesItsServer(t *testing.T) {
	w := newWorld(t)
	id := w.serve().work("touch new").TaskID
	check, begun, open := w.slowCheck()
	c := w.serve()
	c.begin("merge_task", check, args{"task_id": id})
	begun()
	c.quit()
	open()
	contains(t, "coppice watch", w.sh("coppice watch "+id), "is on main as")
	same(t, "what was checked", w.read("../runs"), "docs new src\n")
}

func TestAWaitGivesAMergesRefusal(t *testing.T) {
	w := newWorld(t)
	id := w.serve().work("touch new").TaskID
	check, _, open := w.slowCheck()
	w.sh("echo >../runs")
	verify := fmt.Sprint(check["verify"], "; echo broken; false")
	same(t, "coppice merge", w.coppice("merge", id, "--verify", verify, "--wait-ms", "0").code, 3)
	open()
	for _, command := range [][]string{{"wait", id}, {"watch", id}, {"merge", id, "--verify", verify}} {
		out := w.coppice(command...)
		same(t, command[0], out.code, 1)
		contains(t, command[0], out.stdout+out.stderr, "broken\n", "verify_failed", "to let the agent see why")
	}
	same(t, "what was checked", w.read("../runs"), "\ndocs new src\n")
}

func TestAWaitGoesByEachTasksOwnPartOfAMerge(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	good, bad := c.work("touch good").TaskID, c.work("touch bad").TaskID
	wait, open := w.gate()
	check := "if [ -e bad ]; then " + wait + "; false; fi"
	same(t, "coppice merge", w.coppice("merge", good, bad, "--verify", check, "--wait-ms", "0").code, 3)
	open()
	same(t, "a wait for the task that landed", w.coppice("wait", good).code, 0)
	same(t, "a watch of it", w.coppice("watch", good).code, 0)
	same(t, "a wait for the other", w.coppice("wait", bad).code, 1)
	same(t, "a wait for both", w.coppice("wait", good, bad).code, 1)
}

func TestAnyProcessCancelsAMerge(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	id := c.work("touch new").TaskID
	check, begun := w.endlessCheck()
	before := w.fingerprint()
	for _, cancel := range []func(*os.Process){
		func(caller *os.Process) { must(t, caller.Signal(os.Interrupt)) },
		func(*os.Process) { w.sh("coppice cancel " + id) },
		func(*os.Process) { call[task.Watch](c, "watch_task", args{"task_id": id, "cancel": true}) },
	} {
		merge := w.command("coppice", "merge", id, "--verify", check)
		must(t, merge.Start())
		begun()
		cancel(merge.Process)
		same(t, "the merge failed", merge.Wait() != nil, true)
		w.allGone("check")
		lacks(t, "the worktrees", w.sh("git worktree list"), "-check")
		same(t, "the checkout", w.fingerprint(), before)
	}

	// A call that joined the merge does not start it again.
	same(t, "in_progress", c.merge(id, args{"verify": check, "wait_ms": 0}).InProgress, true)
	begun()
	joined := c.begin("merge_task", args{"task_id": id, "verify": check})
	c.list()
	w.sh("coppice cancel " + id)
	contains(t, "the joined call", c.result(joined).text, "cancelled")
}

func TestABatchsMergeGoesOnAndCanBeCancelled(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.batch(nil, step("first", "touch first"), step("second", "touch second")).BatchID
	check, begun := w.endlessCheck()
	check = "test -e second || exit 0; " + check
	same(t, "coppice merge", w.coppice("merge", "--batch", id, "--verify", check, "--wait-ms", "0").code, 3)
	begun()
	same(t, "a merge of one of its tasks", c.merge("second").Refused, task.RefusedBusy)
	waited := call[task.Waited](c, "wait_tasks", args{"batch_id": id, "cancel": true})
	w.allGone("check")
	job := waited.Tasks[0].Job
	same(t, "the job", fmt.Sprintln(job.Status, job.Merge.Merged, job.Merge.Tasks[0].Merged), "cancelled false true\n")
	same(t, "the files", w.sh("git ls-files first second"), "first")
}

func TestTheNextReaderClearsUpAfterAKilledMerge(t *testing.T) {
	w := newWorld(t)
	id := w.serve().work("touch new").TaskID
	check, begun := w.endlessCheck()
	check = "if [ ! -e ~/check ]; then " + check + "; fi"
	same(t, "coppice merge", w.coppice("merge", id, "--verify", check, "--wait-ms", "0").code, 3)
	begun()
	w.killJob(id)
	out := w.coppice("list")
	contains(t, "coppice list", out.stdout+out.stderr, "merge lost", "it landed nothing")
	w.allGone("check")
	lacks(t, "the worktrees", w.sh("git worktree list"), "-check")
	same(t, "coppice wait", w.coppice("wait", id).code, 1)
	contains(t, "the next try", lines(w.serve().land(id, args{"verify": check}).Warnings), "ended without a result")
}

func TestAnUndoThatWasKilledAfterItWentThroughIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("touch first second").TaskID
	c.land(id, args{"paths": []string{"first"}})
	c.land(id)
	w.sh("git commit -q --allow-empty -m later")
	hook, begun := w.endlessCheck()
	w.hook(".git/hooks/post-commit", hook)
	same(t, "in_progress", c.merge(id, undo, args{"wait_ms": 0}).InProgress, true)
	begun()
	w.killJob(id)
	contains(t, "the same call", c.refusal("merge_task", undo, args{"task_id": id}), "it had gone through")
	w.allGone("check")
	same(t, "the files", w.sh("git ls-files first second"), "first")
}
