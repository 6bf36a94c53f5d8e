//go:build unix

package e2e

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestTheQueueIsSharedAndFirstComeFirstServed(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	servers := []*client{w.serve(), w.serve()}
	wait, open := w.gate()
	c := servers[0]
	c.hold("", wait)
	var ids []string
	for i := range 6 {
		// mkdir fails if another agent is running.
		h := servers[i%2].start(fmt.Sprintf("mkdir ~/slot; echo %d >>~/order; sleep 0.02; rmdir ~/slot", i), isolated)
		same(t, "status", h.Status, task.Queued)
		ids = append(ids, h.TaskID)
	}
	same(t, "queued tasks", len(c.list(args{"status": "queued"})), 6)
	same(t, "phase", c.watch(ids[0]).Phase, "queued")
	same(t, "a queued task's diff", c.diff(ids[0]).ChangesCount, 0)
	dropped := c.cancel(ids[2])
	ended(t, dropped, task.Error, task.Cancelled)
	same(t, "what it left", fmt.Sprint(dropped.Review, w.has(dropped.Worktree.Path)), "nonefalse")

	open()
	call[task.Waited](c, "wait_tasks", args{"task_ids": ids})
	same(t, "the order", w.read("../order"), "0\n1\n3\n4\n5\n")
}

func TestNoClockRunsInTheQueue(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	c := w.serve()
	wait, open := w.gate()
	first := c.start(wait+"; "+forever, args{"timeout_ms": 2500})
	second := c.start("true", args{"timeout_ms": 2000, "max_ms": 2000})
	open()
	ended(t, c.wait(first.TaskID), task.Timeout, task.IdleTimeout)
	ended(t, c.wait(second.TaskID), task.Success, task.Completed)
}

func TestADeadSupervisorFreesItsSlotUnasked(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	c := w.serve()
	c.hold(notePIDs, forever)
	next := c.start("echo ran")
	w.kill("supervisor")
	same(t, "response", c.wait(next.TaskID).Response, "ran")
	w.allGone("agent")
}

func TestAFullQueueRefusesAtOnce(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	c := w.serve()
	c.hold("", forever)
	// The test holds these places as a supervisor would, which saves 511 processes.
	for place := 2; place <= 512; place++ {
		entry, err := os.Create(fmt.Sprintf("%s/queue/%d-task_%08x-1-", w.state, place, place))
		must(t, err)
		must(t, syscall.Flock(int(entry.Fd()), syscall.LOCK_EX))
		defer func() { _, _ = os.Remove(entry.Name()), entry.Close() }()
	}
	last := c.start("true")
	same(t, "the 512th to wait", last.Status, task.Queued)
	contains(t, "the 513th", c.refusal("general_task", args{"prompt": "true"}), "queue is full", "512")
	c.cancel(last.TaskID)
}

func TestNestedTasksCannotDeadlockAndDepthIsLimited(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	c := w.serve()
	wait, open := w.gate()
	outer := c.hold("", wait+`
		coppice run --background 'echo first at $COPPICE_DEPTH'
		coppice run 'echo second at $COPPICE_DEPTH; coppice run true 2>&1 || true'`)
	behind := c.start("true")
	open()
	contains(t, "the outer task", c.wait(outer.TaskID).Response, "\nsecond at 2\n", "delegation depth", `"status":"success"`)
	ended(t, c.wait(behind.TaskID), task.Success, task.Completed)
}

func TestANestedTaskOutlivesTheAgentThatStartedIt(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	ended(t, c.run("coppice run --background --name inner '"+wait+"; echo survived'"), task.Success, task.Completed)
	open()
	same(t, "response", c.wait("inner").Response, "survived")
}

func TestAnAgentNeverWaitsForItself(t *testing.T) {
	c := newWorld(t).serve()
	r := c.run("coppice run --background 'coppice wait'; coppice wait; coppice wait $COPPICE_TASK_ID 2>&1 || true")
	contains(t, "the answer", r.Response, "cannot end while it waits")
}

func TestAWorktreeStaysWhileAnotherTaskRunsInIt(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	host := c.work("touch own; coppice run --background --name guest '" + wait + "; touch late'")
	w.refusesMerge(c, host.TaskID, nil, task.RefusedRunning)
	same(t, "discard", c.discard(host.TaskID).Refused, task.RefusedRunning)
	open()
	ended(t, c.wait("guest"), task.Success, task.Completed)
	same(t, "what landed", c.land(host.TaskID).Paths, paths("late", "own"))
}
