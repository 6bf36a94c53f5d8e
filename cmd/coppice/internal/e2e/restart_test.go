//go:build linux

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func (c *client) waitForBatch(more ...args) *task.Waited {
	c.t.Helper()
	return call[task.Waited](c, "wait_tasks", append(more, args{"batch_id": "latest"})...)
}

func TestMendingATaskRestartsThoseThatWereSkipped(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	slow, endSlow := w.gate()
	const mending = "until test -e ~/mended; do sleep 0.02; done"
	next := with(step("next", `cp fixed next; echo '{"n": 1}'`, "bad"), "output_schema", args{"type": "object"})
	plan := c.begin("batch_tasks", args{"tasks": []args{
		step("bad", "false"), step("worse", "false"), step("slow", "echo holding; "+slow), with(next, "edit_scope", []string{"other"}),
		step("last", "cp next last", "next", "slow"), step("both", "ls fixed", "bad", "worse"), step("dropped", "true", "bad"),
	}})
	eventually(t, "the batch exists", func() bool { return len(c.list()) == 7 })
	// The last of these does not wait for its other dependency.
	for _, name := range []string{"worse", "both", "dropped", "last"} {
		same(t, name, c.wait(name).Status, task.Error)
	}
	c.discard("dropped")

	contains(t, "the reply", lines(c.message("bad", "false").Warnings), "if this turn succeeds: next, last")
	contains(t, "after a second failure", c.wait("last").Error, "(next)", "skipped")
	call[task.Result](c, "explore_task", args{"prompt": "echo Because.", "continue_task": "bad"})
	same(t, "turns after a question", c.wait("next").NumTurns, 2)

	h := c.start(mending+"; touch fixed", args{"continue_task": "bad"})
	contains(t, "the reply", lines(h.Warnings), "succeeds: next, last\n", "still skipped: both; both: it depends on", "(worse)")
	same(t, "the latest task", c.watch("latest").TaskID, h.TaskID)
	endSlow()
	c.wait("slow")
	w.write("../mended", "")
	same(t, "the wait that was under way", endings(decode[task.Waited](c, plan)),
		"bad completed; worse crashed; slow completed; next completed; last completed; both skipped; dropped skipped; ")
	r := c.wait("next")
	same(t, "its output and scope", asJSON([]any{r.StructuredOutput, r.ScopeViolations}), `[{"n":1},["next"]]`)

	c.start("true", args{"continue_task": "worse"})
	c.kill()
	c = w.serve()
	same(t, "with both mended", c.waitForBatch().Tasks[5].Response, "fixed")
}

func TestARestartOutlastsStopOnErrorACancelAndAKill(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	c.batch(args{"concurrency": 1, "stop_on_error": true}, with(step("try", "false"), "attempts", 2),
		step("free", "touch free"), step("after", "ls fixed", "try"), step("unwanted", "true", "try"))
	c.hold("true", forever, args{"continue_task": "try.2"})
	c.cancel("unwanted")
	must(t, syscall.Kill(w.supervisorOf(c.watch("after").TaskID), syscall.SIGKILL))
	c.wait("after")
	c.cancel("try.2")
	same(t, "the endings", endings(c.waitForBatch()), "try.1 crashed; try.2 cancelled; free skipped; after lost; unwanted cancelled; ")
	c.start("touch fixed", args{"continue_task": "try.1"})
	same(t, "the endings", endings(c.waitForBatch()), "try.1 completed; try.2 cancelled; free completed; after completed; unwanted cancelled; ")
}

func TestARestartGetsNoMoreThanItsCallerMayGrant(t *testing.T) {
	w := newWorld(t)
	w.sh("mkdir ../beside")
	agy := func(name, key string, value any) args {
		return with(with(step(name, "@write "+name+" 1", "bad"), "backend", "agy"), key, value)
	}
	w.serve().batch(nil, step("bad", "false"), agy("bold", "auto_approve", true), agy("wide", "add_dirs", []string{w.dir + "/beside"}))
	c := w.with("AGY_MCP_DENY_AUTO_APPROVE=1", "AGY_MCP_ROOT="+w.repo).serve()
	contains(t, "the reply", lines(c.run("true", args{"continue_task": "bad"}).Warnings), "succeeds: bold", "still skipped: wide", "AGY_MCP_ROOT")
	r := c.wait("bold")
	same(t, "the files", r.FilesTouched, paths("bold"))
	same(t, "auto_approve", r.AutoApproveApplied, false)
	same(t, "the prompt", strings.Count(w.lastAgyCall().Prompt, "@write bold"), 1)
}

func TestADependantIsSkippedWithoutASlot(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	c := w.serve()
	c.batch(args{"background": true}, step("a", "echo holding; "+forever), step("busy", forever), step("b", "true", "a"))
	c.held("a")
	c.cancel("a")
	ended(t, c.wait("b"), task.Error, task.Skipped)
}

func TestAnAttachOrARewindRestartsTasksOnlyIfItMends(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c, s := w.serve(), w.prompt()
	c.batch(nil, with(step("bad", "@write half 1\n@fail 400"), "backend", "agy"), step("next", "cat mine", "bad"))
	w.sh("coppice rewind bad --from-turn 0")
	contains(t, "after a rewind to the start", string(c.wait("next").FinishedReason), "skipped")
	c.message("next", "true")
	contains(t, "why it is skipped", c.wait("next").Error, "rewound to its start")

	s.start("coppice attach bad").shows("agy 0>")
	same(t, "during the session", c.watch("next").Status, task.Queued)
	s.enter("!echo mended >mine").shows("agy 1>")
	s.enter("/exit").shows("exit=0")
	same(t, "after it", c.wait("next").Response, "mended")
}

func TestARestartRunsTheTasksOwnPromptAndNoUndeliveredMessage(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	c.batch(nil, step("a", "false"), step("b", "touch planned", "a"))
	c.message("b", "touch extra")
	ended(t, c.wait("b"), task.Error, task.Skipped)
	lacks(t, "a rewind to the failure", w.coppice("rewind", "a", "--from-turn=1").stdout, "restarted")
	c.message("a", "true")
	r := c.wait("b")
	same(t, "the files", r.FilesTouched, paths("planned"))
	contains(t, "the warnings", lines(r.Warnings), "undelivered: msg_1")
}
