//go:build linux

package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// supervisorOf returns 0 if the task has none.
func (w *world) supervisorOf(id string) int {
	for _, p := range w.processes() {
		if p.role == "supervisor" && p.task == id {
			return p.pid
		}
	}
	return 0
}

func TestASleepingQueueNoticesWhatSendsNoSignal(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	c := w.serve()
	c.hold(notePIDs, forever)
	var ids []string
	for range 5 {
		ids = append(ids, c.start("echo ran").TaskID)
	}
	// The first to wait polls for the others. Nobody reads these tasks meanwhile.
	for _, id := range []string{ids[0], ids[4]} {
		pid := w.supervisorOf(id)
		if pid == 0 {
			t.Fatalf("%s has no supervisor", id)
		}
		must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	must(t, os.Remove(w.recordFile(ids[3])))
	eventually(t, "three entries and the mark of the running one are left", func() bool { return len(w.queue()) == 4 })
	eventually(t, "the task without a record is stopped", func() bool { return w.supervisorOf(ids[3]) == 0 })
	ended(t, c.wait(ids[4]), task.Error, task.Lost)

	w.kill("supervisor")
	same(t, "response", c.wait(ids[2]).Response, "ran")
	w.allGone("agent")
}

func TestASlotIsTakenThoughWhoeverFreedItHasALowerLimit(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	narrow, wide := w.serve(), w.with("COPPICE_MAX_PARALLEL=3").serve()
	first := narrow.hold("", forever)
	wide.hold("", forever)
	wide.hold("", forever)
	cancelled := narrow.start("true")
	last := wide.start("echo ran")
	narrow.start("true")
	narrow.cancel(cancelled.TaskID)
	narrow.cancel(first.TaskID)
	same(t, "response", wide.wait(last.TaskID).Response, "ran")
}
