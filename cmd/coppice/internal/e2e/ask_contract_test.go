//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// askers has the back ends that ask, and whether their model is told the reason for a denial.
var askers = map[string]bool{
	"agy-acp": true,
	"claude":  true,
	"codex":   true,

	"gemini":       false,
	"gemini-acp":   false,
	"opencode":     true,
	"opencode-acp": true,
}

// askingContract runs a test on each of the askers.
func askingContract(t *testing.T, test func(t *testing.T, s subject)) {
	others := slices.DeleteFunc(slices.Concat([]string{"agy"}, remote, realAgents), func(name string) bool {
		_, asks := askers[name]
		return asks
	})
	contract(t, others, test)
}

// settle waits for a task's one request, checks its kind and target, and answers it.
func (c *client) settle(id string, kind task.RequestKind, target string, answer args) task.AgentRequest {
	c.t.Helper()
	w := c.watch(id, args{"wait": true})
	if len(w.Requests) != 1 {
		c.t.Fatalf("%s has %d requests, and not one for %s: %s", id, len(w.Requests), target, asJSON(w))
	}
	request := w.Requests[0]
	same(c.t, "the request's kind", request.Kind, kind)
	contains(c.t, "the request's target", request.Target, target)
	call[task.Answered](c, "answer_task", answer, args{"task_id": id, "request_id": request.ID})
	return request
}

func TestContractRunsWhatAnAnswerAllowsAndNothingElse(t *testing.T) {
	askingContract(t, func(t *testing.T, s subject) {
		// It writes outside the task's folder, which no sandbox allows unasked.
		s.write("../script", "echo $1 >>"+s.dir+"/ran")
		script := "sh " + s.dir + "/script "
		first := s.c.work("Remember the aubergine.")
		id := s.c.start(lines([]string{
			"Go on.", "@write inside x", "@run ls", s.askToRun(script + "allowed"), s.askToRun(script + "denied"),
			s.askToRun(script + "last"), "@say All done.",
		}), args{"continue_task": first.TaskID, "ask": true}).TaskID
		s.c.settle(id, task.RequestCommand, script+"allowed", args{"decision": "allow"})
		s.c.settle(id, task.RequestCommand, script+"denied", args{"decision": "deny", "text": "It scares the fennel."})
		s.c.settle(id, task.RequestCommand, script+"last", args{"decision": "allow"})
		r := s.c.wait(id)
		ended(t, r, task.Success, task.Completed)
		same(t, "what ran", s.read("../ran"), "allowed\nlast\n")
		same(t, "the result", fmt.Sprint(r.Response, r.FilesTouched, r.Requests), "All done.[inside] []")
		same(t, "denied_actions", denials(r.DeniedActions), fmt.Sprintf("command %sdenied by approval [sh %s/script]\n", script, s.dir))
		same(t, "the conversation", r.ConversationID, first.ConversationID)
		told := fmt.Sprint(s.agyCalls())
		if s.model != nil {
			told = s.model.lastRequest()
		}
		contains(t, "what the model was told", told, "aubergine")
		if !askers[s.name] {
			told = lines(r.Warnings)
		}
		contains(t, "the reason", told, "It scares the fennel.")
	})
}
