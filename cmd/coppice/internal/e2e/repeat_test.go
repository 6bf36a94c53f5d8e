//go:build unix

package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/runner/task"
)

const wasRepeated = "an identical call lost its connection"

// callsNoted waits until so many of the calls that have had no reply have a word in their notes.
func (w *world) callsNoted(count int, word string) {
	w.t.Helper()
	eventually(w.t, "the calls are noted with "+word, func() bool {
		found := 0
		files, _ := filepath.Glob(w.state + "/calls/*.json")
		for _, file := range files {
			if note, _ := os.ReadFile(file); strings.Contains(string(note), word) {
				found++
			}
		}
		return found == count
	})
}

// stopAdmissions holds every call just before its turn would exist.
func (w *world) stopAdmissions() (resume func()) {
	lock := flock.New(w.state + "/locks/admission")
	must(w.t, lock.Lock())
	resume = func() { _ = lock.Close() }
	w.t.Cleanup(resume)
	return resume
}

func noWait(arguments args) args {
	arguments = maps.Clone(arguments)
	arguments["wait_ms"] = 0
	return arguments
}

func TestARepeatedHTTPCallGetsTheTaskOfTheOneThatDropped(t *testing.T) {
	takesLong(t)
	w := newWorld(t, "COPPICE_MAX_PARALLEL=8")
	s, c := w.serveHTTP(), w.serve()
	wait, open := w.gate()
	wait = "echo holding; " + wait
	work, editor := args{"prompt": wait + "; echo done"}, peer{name: "editor"}

	resume := w.stopAdmissions()
	drop := editor.overHTTP(s).begin("general_task", work)
	w.callsNoted(1, "version")
	drop()
	w.callsNoted(1, "dropped")
	p := editor.overHTTP(s)
	p.begin("general_task", args{"prompt": work["prompt"], "worktree": false, "wait_ms": 0})
	resume()
	first := p.reply()
	contains(t, "after a drop before the task existed", lines(first.Warnings), wasRepeated)
	same(t, "the tasks", len(c.list()), 1)

	p.begin("general_task", work)
	w.callsNoted(1, "started")
	connected := p.lastID
	twin := editor.overHTTP(s).call("general_task", noWait(work))
	lacks(t, "beside a call that is connected", lines(twin.Warnings), wasRepeated)
	same(t, "the tasks of deliberate calls", len(c.list()), 3)

	p.lastID--
	resume = w.stopAdmissions() // so that the cancel may come before the call has found its task
	drop = p.begin("general_task", work)
	contains(t, "a call that was repeated under its id", string(p.next().Result.StructuredContent), "another connection")
	p.cancel(connected)
	c.list()
	resume()
	eventually(t, "a cancel reaches the repeated call", func() bool {
		p.cancel(connected)
		return c.list()[1].FinishedReason == task.Cancelled
	})
	drop()
	w.callsNoted(0, "version")
	same(t, "the tasks after a cancel", len(c.list()), 3)

	plan := args{"tasks": []args{{"prompt": wait, "name": "one"}}}
	peer{name: "editor", modern: true}.overHTTP(s).begin("general_task", work)
	editor.overHTTP(s).begin("batch_tasks", plan)
	eventually(t, "both start", func() bool { return len(c.list()) == 5 })
	for _, started := range c.list()[:2] {
		c.held(started.TaskID)
	}
	s.kill()
	s = w.serveHTTP()
	other := peer{name: "another"}.overHTTP(s).call("general_task", noWait(work))
	lacks(t, "another client's call", lines(other.Warnings), wasRepeated)
	open()
	c.result(c.begin("wait_tasks"))
	p = editor.overHTTP(s)
	result := p.call("general_task", noWait(work))
	contains(t, "after a restart", asJSON(result), wasRepeated, `holding\ndone`, `"status":"success"`)
	contains(t, "a batch after a restart", asJSON(p.call("batch_tasks", plan)), wasRepeated, `"status":"success"`)
	same(t, "the tasks in the end", len(c.list()), 6)
	w.callsNoted(0, "version")
}

func TestARepeatedHTTPCallForksOrSendsItsMessageOnce(t *testing.T) {
	w := newWorld(t)
	s, c := w.serveHTTP(), w.serve()
	id := c.work("true").TaskID
	wait, _ := w.gate()
	message, editor := args{"task_id": id, "text": "echo holding; " + wait}, peer{name: "editor"}

	p := editor.overHTTP(s)
	dropAndRepeat := func(tool string, arguments args) string {
		resume := w.stopAdmissions()
		drop := p.begin(tool, arguments)
		w.callsNoted(1, "version")
		drop()
		w.callsNoted(1, "dropped")
		resume()
		return asJSON(p.call(tool, arguments))
	}
	contains(t, "a fork", dropAndRepeat("fork_task", args{"task_id": id, "prompt": "true"}), wasRepeated)
	same(t, "the tasks", len(c.list()), 2)
	contains(t, "a message", dropAndRepeat("message_task", message), wasRepeated, "msg_1")
	same(t, "a deliberate one", p.call("message_task", message).MessageID, "msg_2")

	c.cancel(id)
	resume := w.stopAdmissions()
	p.begin("message_task", message)
	p.begin("explore_task", args{"prompt": "true"})
	w.callsNoted(2, "version")
	w.callsNoted(1, "sending")
	s.kill()
	resume()
	p = editor.overHTTP(w.serveHTTP())
	contains(t, "after a crash in the middle", p.call("message_task", message).Error, "cannot tell")
	same(t, "and once more", p.call("message_task", message).MessageID, "msg_3")
	result := p.call("explore_task", args{"prompt": "true"})
	same(t, "a task that had not started", result.Status.Finished(), true)
	lacks(t, "its warnings", lines(result.Warnings), wasRepeated)
}
