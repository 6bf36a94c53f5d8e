//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func (c *client) message(id, text string, more ...args) *task.MessageReceipt {
	c.t.Helper()
	return call[task.MessageReceipt](c, "message_task", append(more, args{"task_id": id, "text": text})...)
}

var (
	queued       = args{"delivery": "queue"}
	interrupting = args{"delivery": "interrupt"}
)

var withAsk = args{"ask": true}

// nextRequest waits for a task's one open request.
func (c *client) nextRequest(id string, kind task.RequestKind, target string) task.AgentRequest {
	c.t.Helper()
	w := c.watch(id, args{"wait": true})
	if len(w.Requests) != 1 || w.Requests[0].Kind != kind || w.Requests[0].Target != target {
		c.t.Fatalf("want a request of %s for %q, got %s", kind, target, asJSON(w))
	}
	return w.Requests[0]
}

func (c *client) decide(id string, r task.AgentRequest, decision task.Decision, text ...string) {
	c.t.Helper()
	call[task.Answered](c, "answer_task",
		args{"task_id": id, "request_id": r.ID, "decision": decision, "text": strings.Join(text, "")})
}

func TestMessagesRunAsTheNextTurnBeforeAnyWaitReturns(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	blocked := c.begin("general_task", isolated, args{"name": "job", "prompt": "echo 0 >order; echo holding; " + wait})
	eventually(t, "the task exists", func() bool { return len(c.list()) == 1 })
	c.held("job")

	first := c.message("job", "echo 1 >>order")
	same(t, "the delivery", first.Delivery, task.DeliverQueue)
	contains(t, "the note", first.Note, "cannot be steered")
	unwanted := c.message("job", "echo unwanted >>order", queued)
	cli[task.MessageReceipt](w, "message", "job", "echo 2 >>order; cat order")
	same(t, "how many wait", len(c.watch("job").Messages), 3)
	call[task.MessageReceipt](c, "message_task", args{"task_id": "job", "withdraw": unwanted.MessageID})
	for id, want := range map[string]string{unwanted.MessageID: "withdrawn already", "msg_9": "has no message"} {
		contains(t, "the refusal", c.refusal("message_task", args{"task_id": "job", "withdraw": id}), want)
	}

	open()
	r := decode[task.Result](c, blocked)
	ended(t, r, task.Success, task.Completed)
	same(t, "the answer", r.Response, "0\n1\n2")
	same(t, "the messages left", len(r.Messages), 0)
	same(t, "the first turn's answer", r.EarlierTurns[0].Response, "holding")
	same(t, "the files", r.FilesTouched, paths("order"))
	contains(t, "the transcript", c.watch("job").Content, "» msg_1: echo 1 >>order", "» msg_3: echo 2")

	same(t, "to a finished task", c.message("job", "echo 3 >>order; cat order").MessageID, "msg_4")
	same(t, "the answer", c.wait("job").Response, "0\n1\n2\n3")

	c.discard("job")
	contains(t, "the refusal", c.refusal("message_task", args{"task_id": "job", "text": "true"}), "is discarded", "restore")
	same(t, "the review", c.watch("job").Review, task.Discarded)
}

func TestAnInterruptKeepsTheFilesAndEndsTheCommands(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	h := c.hold("echo kept >first; "+forever+" & echo $! >$HOME/child", forever, isolated)
	c.message(h.TaskID, "cat first", queued)
	c.message(h.TaskID, "echo next", interrupting)
	r := c.wait(h.TaskID)
	ended(t, r, task.Success, task.Completed)
	same(t, "the answer", r.Response, "kept\nnext")
	same(t, "the first turn", r.EarlierTurns[0].FinishedReason, task.Interrupted)
	same(t, "the command lives", alive(w.pid("child")), false)
}

func TestAnInterruptLosesNoPromptThatTheAgentHasNotRead(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	c := w.serve()
	wait, open := w.gate()
	c.hold("true", wait, isolated)
	h := c.start("echo one", isolated)
	c.message(h.TaskID, "echo two", interrupting)
	open()
	same(t, "the answer", c.wait(h.TaskID).Response, "one\ntwo")
}

func TestMessagesAreShownAsUndeliveredIfTheTurnFails(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	cancelled, failing := c.hold("true", forever, isolated), c.hold("true", wait+"; exit 1", isolated)
	c.message(cancelled.TaskID, "echo late")
	c.message(failing.TaskID, "echo late")
	open()
	want := []task.Message{{ID: "msg_1", Delivery: task.DeliverQueue, State: task.MessageUndelivered, Text: "echo late"}}
	for _, r := range []*task.Watch{c.watch(cancelled.TaskID, args{"cancel": true}), c.watch(failing.TaskID, args{"wait": true})} {
		same(t, "the status", r.Status, task.Error)
		same(t, "the messages", r.Messages, want)
		contains(t, "the warnings", lines(r.Warnings), "undelivered: msg_1")
	}
	r := c.run("echo later", args{"continue_task": failing.TaskID})
	same(t, "a later turn's answer", r.Response, "later")
	same(t, "what it lists", r.Messages, want)
}

func TestAFollowOnTurnHasTheTasksInstructionsAndKeepsEarlierOutput(t *testing.T) {
	w := newWorld(t)
	w.configure("", "[backends.echo]\ntype = 'command'\nargv = ['sh', '-c', 'cat >>$HOME/heard; . $HOME/orders']")
	wait, open := w.gate()
	w.write("../orders", wait+`; echo "{\"heard\": $(grep -c Standing $HOME/heard)}"`)
	c := w.serve()
	id := c.start("First.", isolated, args{"backend": "echo", "instructions": "Be brief.\n", "output_schema": args{"type": "object"}}).TaskID
	c.message(id, "Second.", queued)
	open()
	r := c.wait(id)
	same(t, "the outputs", string(r.EarlierTurns[0].StructuredOutput)+string(r.StructuredOutput), `{"heard":1}{"heard":2}`)
}

func TestAFallbackIsGivenTheMessagesThatJoinedTheTurn(t *testing.T) {
	w := newWorld(t)
	w.configure("", "[backends.echo]\ntype = 'command'\nargv = ['cat']")
	c := w.serve()
	id := c.start("@until spare\n@quota", isolated, args{"backend": "agy-acp", "fallback": []string{"echo"}}).TaskID
	eventually(t, "the agent has its prompt", func() bool { return len(c.watch(id).Steps) > 0 })
	c.message(id, "And spare the parsnips.")
	r := c.wait(id)
	same(t, "who answered, and in which turn", fmt.Sprint(r.Backend, r.EarlierTurns), "echo[]")
	same(t, "how often it heard the message", strings.Count(r.Response, "parsnips"), 1)
}

func TestAMessageHidesNoViolationAndGainsNoPermission(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := call[task.Handle](c, "explore_task", isolated, args{
		"prompt": "touch made; echo holding; " + forever, "confine": false, "background": true,
	}).TaskID
	c.held(id)
	c.message(id, "true", interrupting)
	r := c.wait(id)
	ended(t, r, task.Error, task.Interrupted)
	same(t, "the message", c.watch(id).Messages[0].State, task.MessageUndelivered)
	contains(t, "the warnings", lines(r.Warnings), "was to be read-only")

	approved := c.hold("true", forever, isolated, args{"auto_approve": true})
	contains(t, "the refusal", w.with("AGY_MCP_DENY_AUTO_APPROVE=1").coppice("message", approved.TaskID, "true").stderr,
		"runs with auto_approve")
}
