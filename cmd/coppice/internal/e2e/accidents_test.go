//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// at returns the same world with another state folder.
func (w *world) at(state string) *world {
	other := w.with("COPPICE_HOME=" + state)
	other.state = state
	return other
}

func (w *world) awaitGone(names ...string) {
	w.t.Helper()
	for _, name := range names {
		pid := w.pid(name)
		eventually(w.t, "the "+name+" process has ended", func() bool { return !alive(pid) })
	}
}

func names(tasks []task.Summary) (list []string) {
	for _, s := range tasks {
		list = append(list, s.Name)
	}
	return list
}

func TestAStateFolderWorksWhereItIsMovedOrCopiedTo(t *testing.T) {
	takesLong(t)
	t.Parallel()
	for _, how := range []string{"mv", "cp -R"} {
		t.Run(how, func(t *testing.T) {
			w := newWorld(t)
			c := w.serve()
			first := c.work(`echo agent >one; git branch idea; mkdir -p build/env/lib/site-packages
				touch build/env/pyvenv.cfg; echo "$PWD/src" >build/env/lib/site-packages/own.pth`, args{"name": "job"})
			nested := c.run("echo nested >two", args{"cwd": first.Worktree.Path + "/src"})
			c.quit()
			w.awaitRest()
			there := w.at(w.dir + `/it's "new" here`)
			there.sh(how + ` ../state "$COPPICE_HOME"`)
			const everything = `cd ../state 2>/dev/null || exit 0; find . -type f -exec git hash-object {} + -o -print`
			before := w.sh(everything)

			c = there.serve()
			next := c.run("echo again >>two; git branch nested", args{"continue_task": nested.TaskID})
			ended(t, next, task.Success, task.Completed)
			contains(t, "the transcript's place", next.StreamFile, there.state)
			for _, id := range []string{"job", nested.TaskID} {
				lacks(t, "the reply", asJSON(c.watch(id).Result), w.state)
			}
			byHand := `cd "$(coppice path job)"; echo hand >three; git branch hand; git branch --format='%(refname)' | grep refs/`
			same(t, "its branches", there.sh(byHand), "refs/heads/hand\nrefs/heads/idea\nrefs/heads/main\nrefs/heads/nested")
			same(t, "its editable install", there.sh(`cat "$(coppice path job)/build/env/lib/site-packages/own.pth"`), next.Cwd)
			ended(t, c.run("@write four x\n@run git add four", onAgy, args{"continue_task": "job", "auto_approve": true}), task.Success, task.Completed)
			c.discard("job")
			c.discard("job", args{"restore": true})
			same(t, "what lands", c.land("job").Paths, paths("four", "one", "src/two", "three"))
			same(t, "the files", w.sh("cat one src/two three"), "agent\nnested\nagain\nhand")
			same(t, "the old place", w.sh(everything), before)
			if how != "mv" {
				original := w.serve().work("git branch --list idea hand; cat one src/two", args{"continue_task": "job"})
				same(t, "the original's work", strings.Fields(original.Response), []string{"idea", "agent", "nested"})
			}
		})
	}
}

func TestAnAgentDoesNotOutliveItsState(t *testing.T) {
	takesLong(t)
	t.Parallel()
	needs(t, "setsid")
	for name, accident := range map[string]string{
		"deleted": "mv state doomed; rm -rf doomed", "moved": "mv state moved",
		"records": "rm state/records/*/record.json",
		"queue":   "rm -rf state/queue || rm -rf state/queue", // a supervisor may add a file meanwhile
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
			c := w.serve()
			running := c.hold(notePIDs+"echo kept >new"+strays, forever, isolated).TaskID
			queued := c.start("touch ~/started", isolated).TaskID
			waiter := w.command("coppice", "watch", running)
			said, err := waiter.StdoutPipe()
			must(t, err)
			var complaint strings.Builder
			waiter.Stderr = &complaint
			must(t, waiter.Start())
			for lines := bufio.NewScanner(said); lines.Text() != "holding"; {
				if !lines.Scan() {
					t.Fatal("the waiter ended early")
				}
			}
			// Only a supervisor's lock shows that it lives, and only an open file leads to that now.
			entry, err := os.Open(w.state + "/queue/2-" + queued + "-1-")
			must(t, err)
			defer entry.Close()

			w.in(w.dir).sh(accident)
			w.awaitGone("agent", "session", "orphan", "bare", "supervisor")
			must(t, syscall.Flock(int(entry.Fd()), syscall.LOCK_SH))
			must(t, syscall.Flock(int(entry.Fd()), syscall.LOCK_UN))
			_, _ = io.Copy(io.Discard, said)
			same(t, "the waiter fails", waiter.Wait() != nil, true)
			same(t, "the queued agent started", w.has("../started"), false)
			same(t, "the state folder is there", w.has(w.state), name == "records" || name == "queue")
			if name != "queue" {
				contains(t, "the waiter's error", complaint.String(), running+" was stopped", "moved or deleted")
			}
			if name == "moved" {
				c = w.at(w.dir + "/moved").serve()
			} else if name != "queue" {
				return
			}
			ended(t, c.wait(queued), task.Error, task.Lost)
			ended(t, c.wait(running), task.Error, task.Lost)
			c.land(running, args{"allow_unfinished": true})
			same(t, "the work", w.read("new"), "kept\n")
		})
	}
}

func TestACopyOfTheStateFolderLeavesARunningAgentAlone(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	id := c.hold("echo 1 >one", wait+"; echo 2 >two; git add two; git branch later", isolated).TaskID
	// cp fails if the supervisor renames a file that it has listed.
	eventually(t, "a whole copy", func() bool { return run(w.command("sh", "-c", "rm -rf ../copy; cp -R ../state ../copy")).code == 0 })
	copied := w.at(w.dir + "/copy").serve().wait(id)
	ended(t, copied, task.Error, task.Lost)
	contains(t, "the error", copied.Error, "copied during this turn")
	open()
	ended(t, c.wait(id), task.Success, task.Completed)
	same(t, "its branches", c.wait(id).Worktree.Branches, []string{"later"})
	same(t, "what lands", c.land(id).Paths, paths("one", "two"))
}

func TestALostIndexAndLostAliasesAreRebuilt(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	c.run("true", args{"name": "one"})
	two := c.work("@write new x", onAgy, args{"name": "two"})
	c.run("true", args{"continue_task": "one"})
	for _, accident := range []string{"rm index", "head -c 75 index >cut; mv cut index", ": >index", "rm index*"} {
		w.in(w.state).sh(accident)
		same(t, "after "+accident, names(c.list()), []string{"one", "two"})
	}
	w.in(w.state).sh("rm -r index aliases")
	contains(t, "a name in use", c.refusal("general_task", args{"name": "two", "prompt": "true"}), "in use by "+two.TaskID)
	same(t, "the conversation's task", c.run("@say Hello.", args{"conversation_id": two.ConversationID}).TaskID, two.TaskID)
	same(t, "after a further turn", names(c.list()), []string{"two", "one"})

	w.in(w.state).sh("rm $(grep -l " + two.TaskID + " aliases/*)")
	contains(t, "doctor", w.coppice("doctor").stdout, "ok\ttasks\t2 on record")
	same(t, "the name that doctor mended", c.watch("two").TaskID, two.TaskID)
	w.in(w.state).sh("rm index; mkdir index")
	same(t, "with an index that cannot be saved", names(c.list()), []string{"two", "one"})
	contains(t, "doctor", w.coppice("doctor").stdout, "warning\ttasks\tthe index or the names cannot be mended")
}

func TestALateAuditSaysThatItCannotTellWhoMadeTheChanges(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	for _, place := range []args{{}, isolated} {
		h := c.hold(notePIDs+"echo $$ >agent", forever, place)
		w.kill("supervisor")
		w.sh("echo $$ >mine; git add mine; git commit -qm mine")
		r := c.wait(h.TaskID)
		ended(t, r, task.Error, task.Lost)
		contains(t, "audit_note", r.AuditNote, "cannot tell the agent's changes from any that you or others made in "+r.Cwd)
	}
}

func TestUnreadableFilesInTheStateFolderWedgeNothing(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1").unprivileged()
	c := w.serve()
	hidden, sealed := c.work("touch a").TaskID, c.work("touch b").TaskID
	mute := c.hold(notePIDs+"touch c", forever, isolated, args{"name": "mute"}).TaskID
	w.kill("supervisor")
	w.in(w.state).sh(fmt.Sprintf("chmod 0 records/%s/record.json tasks/%s.* index* aliases/*; chmod 500 records/%s", hidden, mute, sealed))

	c.land(c.work("touch d", args{"name": "sound"}).TaskID)
	list := call[task.List](c, "list_tasks", args{"all": true})
	same(t, "the tasks", names(list.Tasks), []string{"sound", "mute", ""})
	contains(t, "warnings", lines(list.Warnings), hidden, "permission denied")
	contains(t, "a look at the transcript", c.refusal("watch_task", args{"task_id": mute}), mute+".stream: permission denied")
	lost := call[task.Waited](c, "wait_tasks", args{"task_ids": []string{"mute"}}).Tasks[0]
	same(t, "its end", lost.FinishedReason, task.Lost)
	contains(t, "its warnings", lines(lost.Warnings), "the transcript is incomplete", "permission denied")
	c.land("mute", args{"allow_unfinished": true})
	same(t, "gc", w.coppice("gc", "--all").code, 0)
	contains(t, "doctor", w.coppice("doctor").stdout, "warning\ttasks\tunreadable: "+hidden)

	w.in(w.state).sh("chmod -R u+rwX records; chmod 500 queue")
	contains(t, "doctor", w.coppice("doctor").stdout, "error\tstate\tcannot write "+w.state+"/queue: permission denied")
	w.in(w.state).sh("chmod 700 queue")
	same(t, "the tasks at last", len(c.list()), 4)
	c.land(hidden)
	c.land(sealed)
	same(t, "the files", w.sh("ls"), "a\nb\nc\nd\ndocs\nsrc")
}

func TestWorkComesBackWithItsRepository(t *testing.T) {
	w := newWorld(t)
	id := w.serve().work("echo kept >new").TaskID
	w.in(w.dir).sh("mv repo moved; git clone -q --no-local moved repo")
	w.serve().land(id)
	same(t, "the work", w.read("new"), "kept\n")
}
