//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// deliveries says how a message that is sent during a turn reaches each agent.
var deliveries = map[string]task.MessageDelivery{
	"claude": task.DeliverSteer,
	"codex":  task.DeliverSteer,

	"agy":          task.DeliverQueue,
	"agy-acp":      task.DeliverSteer,
	"gemini":       task.DeliverQueue,
	"gemini-acp":   task.DeliverQueue,
	"opencode":     task.DeliverQueue,
	"opencode-acp": task.DeliverSteer,
}

// heard is the conversation as the model last saw it, or else all that a stand-in agent was sent.
func (s subject) heard() (all string) {
	if s.model != nil {
		return s.model.lastRequest()
	}
	for _, call := range s.agyCalls() {
		all += call.Prompt + "\n"
	}
	return all
}

// heardOnce checks that the conversation has each word once, and in this order.
func (s subject) heardOnce(words ...string) {
	s.t.Helper()
	heard, last := s.heard(), -1
	for _, word := range words {
		same(s.t, "how often it has "+word, strings.Count(heard, word), 1)
		same(s.t, word+" is in order", strings.Index(heard, word) > last, true)
		last = strings.Index(heard, word)
	}
}

// tell sends a message to a turn that is held up, and waits until one that steers is on its way.
func (s subject) tell(id, text string) {
	s.t.Helper()
	receipt := s.c.message(id, text)
	same(s.t, "the delivery", receipt.Delivery, deliveries[s.name])
	eventually(s.t, "the message is sent", func() bool {
		return receipt.Delivery != task.DeliverSteer || !slices.ContainsFunc(s.c.watch(id).Messages,
			func(m task.Message) bool { return m.State == task.MessageWaiting })
	})
}

func (s subject) awaitFile(name string) {
	s.t.Helper()
	eventually(s.t, "the command makes "+name, func() bool { return s.has("../"+name) || len(s.queue()) == 0 })
}

func TestContractTakesMessagesAndIsInterrupted(t *testing.T) {
	contract(t, remote, func(t *testing.T, s subject) {
		steers := deliveries[s.name] == task.DeliverSteer
		wait, open := s.gate()
		s.write("../private", "beetroot")
		s.write("../hold", "touch "+s.dir+"/held; "+wait)
		prompt := "Remember the aubergine.\n@write first x\n@run sh " + s.dir + "/hold"
		if steers {
			prompt += "\n@until lastly"
		}
		id := s.c.start(prompt, isolated, args{"auto_approve": true}).TaskID
		s.awaitFile("held")
		s.tell(id, "/clear the kohlrabi from @"+s.dir+"/private")
		s.tell(id, "And lastly the parsnip.")
		open()
		r := s.c.wait(id)
		ended(t, r, task.Success, task.Completed)
		same(t, "they joined the turn", len(r.EarlierTurns) == 0, steers)
		same(t, "what is left", fmt.Sprint(r.Messages, r.FilesTouched), "[] [first]")
		s.heardOnce("aubergine", "kohlrabi", "parsnip")
		lacks(t, "the conversation", s.heard(), "beetroot")
		contains(t, "the transcript", s.c.watch(id).Content, "» msg_1: /clear", "» msg_2: And")

		// An agent drops a message that it is still holding when it is interrupted.
		s.write("../spin", "setsid "+forever+" >/dev/null 2>&1 & echo $! >~/child; echo $$ >~/shell; touch ~/spinning; "+forever)
		s.c.start("Remember the radicchio.\n@write second x\n@run sh "+s.dir+"/spin", args{"continue_task": id, "auto_approve": true})
		s.awaitFile("spinning")
		s.tell(id, "Mind the celeriac.")
		s.c.message(id, "Stop for the rutabaga.\n@write third x", interrupting)
		again := s.c.wait(id)
		ended(t, again, task.Success, task.Completed)
		same(t, "the turn before", again.EarlierTurns[0].FinishedReason, task.Interrupted)
		same(t, "what is left", fmt.Sprint(again.Messages, again.FilesTouched, again.DeniedActions), "[] [first second third] []")
		same(t, "the conversation", again.ConversationID, r.ConversationID)
		same(t, "a command lives", alive(s.pid("child")) || alive(s.pid("shell")), false)
		s.heardOnce("aubergine", "kohlrabi", "parsnip", "radicchio", "celeriac", "rutabaga")
	})
}
