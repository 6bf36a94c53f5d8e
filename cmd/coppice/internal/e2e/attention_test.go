//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func (c *client) attention(id string, more ...args) string {
	c.t.Helper()
	t := call[task.Waited](c, "wait_tasks", append(more, args{"task_ids": []string{id}})...).Tasks[0]
	return strings.TrimSpace(fmt.Sprint(t.Status, " ", t.Attention, " ", t.AttentionNote))
}

func TestAStallEndsAWaitUntilItIsAcknowledged(t *testing.T) {
	w := newWorld(t)
	w.configure("stall_after_ms = 300")
	c := w.serve()
	const chatter = "while :; do echo still here; sleep 0.05; done"
	quiet := c.start(chatter, isolated, args{"supervise": false})
	id := c.start(chatter, isolated).TaskID
	same(t, "the wait", c.attention(id), "running stalled no new step for 300ms")
	same(t, "the list", c.list()[0].Attention, task.AttentionStalled)
	same(t, "the next wait", c.attention(id, args{"acknowledge": true}), "running stalled no new step for 300ms")
	same(t, "stalls", strings.Count(c.watch(id, args{"tail_lines": 0}).Content, "! attention: stalled") >= 2, true)
	c.cancel(id)
	same(t, "at the end", c.watch(id).Attention, task.AttentionFailed)
	same(t, "acknowledged", c.watch(id, args{"acknowledge": true}).Attention, "")
	c.cancel(quiet.TaskID)
	same(t, "unsupervised", c.watch(quiet.TaskID).Attention, "")
	lacks(t, "its transcript", w.read(quiet.StreamFile), "attention")
}

func TestADenialAQuestionAndAStrayWriteWantAttention(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	stray := c.start("@write src/in x\n@write docs/out x\n@secretly "+wait, onAgy, isolated, args{"edit_scope": []string{"src"}})
	same(t, "a stray write", c.attention(stray.TaskID), "running out_of_scope it wrote docs/out")
	same(t, "acknowledged", c.watch(stray.TaskID, args{"acknowledge": true}).Attention, "")
	denied := c.start("@run git push\n@run "+wait, isolated, args{"backend": "agy-acp", "verify": wait})
	same(t, "a denial", c.attention(denied.TaskID), "running blocked it was denied: Run git push")
	open()
	same(t, "at the end", c.attention(stray.TaskID), "success completed")
	same(t, "a question", c.attention(c.work("echo 'Which one?'").TaskID), "success blocked it ended on a question, and changed nothing")
	same(t, "a turn that a denial ended", c.attention(c.run("@insist make", onAgy).TaskID), "error blocked")
}

func TestMaxTokensEndsARunawayTurn(t *testing.T) {
	c := newWorld(t).serve()
	r := c.run("@write kept x\n@say One.\n@say Two.\n@secretly "+forever, onAgy, isolated, args{"max_tokens": 150})
	ended(t, r, task.Error, task.TokenLimit)
	same(t, "the result", fmt.Sprint(r.FilesTouched, r.Usage.TotalTokens), "[kept] 200")
	contains(t, "an agent that counts only at the end", c.refusal("general_task", args{"prompt": "x", "backend": "gemini", "max_tokens": 1}), "max_tokens: ")
}

func TestSubAgentsAreInTheDigest(t *testing.T) {
	c := newWorld(t).serve()
	r := c.run(`@raw {"event":"step_update","step_update":{"step_index":90,"state":"DONE","step_type":"subagent","tool_name":"invoke_subagent","subagent_info":{"subagents":[{"role":"Scout"},{"type_name":"research"}]}}}`, onAgy)
	contains(t, "the steps", fmt.Sprint(c.watch(r.TaskID).Steps), "Sub-agent", "Scout, research")
}
