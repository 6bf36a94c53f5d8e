//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// onClaudeAndCodex runs a test on the two agents that have protocols of their own for steering.
func onClaudeAndCodex(t *testing.T, test func(t *testing.T, s subject)) {
	contract(t, append([]string{"agy", "agy-acp", "gemini", "gemini-acp", "opencode", "opencode-acp"}, remote...), test)
}

// nextRequest waits for a task's one request, and checks its kind and target.
func (s subject) nextRequest(id string, kind task.RequestKind, target string) task.AgentRequest {
	s.t.Helper()
	w := s.c.watch(id, args{"wait": true})
	if len(w.Requests) != 1 {
		s.t.Fatalf("no one request for %s: %s", target, asJSON(w))
	}
	same(s.t, "the request's kind", w.Requests[0].Kind, kind)
	contains(s.t, "the request's target", w.Requests[0].Target, target)
	return w.Requests[0]
}

func (s subject) respond(id string, request task.AgentRequest, answer args) {
	s.t.Helper()
	call[task.Answered](s.c, "answer_task", answer, args{"task_id": id, "request_id": request.ID})
}

// askQuestions is the order to ask which one, of "Leek" and "Kale", for each word.
func (s subject) askQuestions(words ...string) string {
	var questions []args
	for _, word := range words {
		question := args{"header": "Choice", "question": "Which " + word + "?", "options": []args{
			{"label": "Leek", "description": "One."}, {"label": "Kale", "description": "The other."},
		}}
		if s.name == "codex" {
			question["id"] = word
		} else {
			question["multiSelect"] = false
		}
		questions = append(questions, question)
	}
	tool := map[string]string{"claude": "AskUserQuestion", "codex": "request_user_input"}[s.name]
	return "@tool " + tool + " " + asJSON(args{"questions": questions})
}

func TestRealAgentsTakeAMessageDuringTheirLastWordsAndStillAsk(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, s subject) {
		s.write("../script", "touch "+s.dir+"/ran")
		id := s.c.start("Remember the aubergine.\n@think", isolated, args{"ask": true}).TaskID
		eventually(t, "the model is at its answer", s.model.thinking.Load)
		s.tell(id, "Mind the kohlrabi.")
		s.tell(id, "And the parsnip.")
		close(s.model.thought)
		r := s.c.wait(id)
		ended(t, r, task.Success, task.Completed)
		s.heardOnce("aubergine", "kohlrabi", "parsnip")
		spent := r.Usage.TotalTokens
		for _, turn := range r.EarlierTurns {
			spent += turn.Usage.TotalTokens
		}
		same(t, "tokens", spent, len(s.model.requests)*(inputTokens+outputTokens))

		// An interrupt withdraws a request, which is no denial.
		s.c.start("Go on.\n"+s.askToRun("sh "+s.dir+"/script"), args{"continue_task": id, "ask": true})
		s.nextRequest(id, task.RequestCommand, "/script")
		s.c.message(id, "Write there.\n@write "+s.dir+"/allowed x\n@write "+s.dir+"/denied x", interrupting)
		eventually(t, "the edit is asked about", func() bool {
			requests := s.c.watch(id).Requests
			return len(requests) == 1 && requests[0].Kind == task.RequestEdit
		})
		s.respond(id, s.nextRequest(id, task.RequestEdit, "/allowed"), args{"decision": "allow"})
		s.respond(id, s.nextRequest(id, task.RequestEdit, "/denied"), args{"decision": "deny", "text": "It scares the fennel."})
		r = s.c.wait(id)
		ended(t, r, task.Success, task.Completed)
		same(t, "what was done", fmt.Sprint(s.has("../ran"), s.has("../allowed"), s.has("../denied")), "false true false")
		same(t, "denied_actions", denials(r.DeniedActions), "write_file "+s.dir+"/denied by approval []\n")
		s.heardOnce("aubergine", "fennel")
	})
}

func TestRealAgentsWaitForTheAnswersToTheirQuestions(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, s subject) {
		prompt := "Ask.\n" + s.askQuestions("soup", "salad")
		id := s.c.start(prompt, isolated, args{"ask": true, "auto_approve": true}).TaskID
		first := s.nextRequest(id, task.RequestQuestion, "Which soup?")
		same(t, "the options", first.Options, []string{"Leek", "Kale"})
		s.respond(id, first, args{"text": "Neither, take celeriac"})
		s.respond(id, s.nextRequest(id, task.RequestQuestion, "Which salad?"), args{"decision": "deny"})
		r := s.c.wait(id)
		ended(t, r, task.Success, task.Completed)
		same(t, "denied_actions", denials(r.DeniedActions), "")
		contains(t, "the tool's result", s.model.toolResults()[0], "Neither, take celeriac", "Decide for yourself")

		// A read-only task asks its questions too, and no answer lets it write.
		s.write("../script", "touch made")
		id = call[task.Handle](s.c, "explore_task", isolated, args{"ask": true, "background": true, "prompt": lines([]string{
			"Ask.", s.askQuestions("stew"), "@write new x", s.askToRun("sh " + s.dir + "/script"),
		})}).TaskID
		s.respond(id, s.nextRequest(id, task.RequestQuestion, "Which stew?"), args{"text": "Kale"})
		for _, request := range s.c.watch(id, args{"wait": true}).Requests {
			same(t, "who asks to run a command", s.name, "claude") // the kernel holds it
			s.respond(id, request, args{"decision": "allow"})
		}
		r = s.c.wait(id)
		ended(t, r, task.Success, task.Completed)
		same(t, "files_touched", r.FilesTouched, paths())
	})
}

func TestRealAgentsAskBeforeTheToolOfAnMCPServer(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, s subject) {
		s.sh(fmt.Sprintf("PATH=$PATH:%s coppice setup %s --backend sh --write", filepath.Clean(*agentsDir), s.name))
		tool := map[string]string{"claude": "mcp__coppice__", "codex": "mcp__coppice/"}[s.name] + "discard_task"
		id := s.c.start("Go on.\n@tool "+tool+` {"task_id":"kohlrabi"}`+"\n@tool "+tool+` {"task_id":"parsnip"}`, isolated, args{"ask": true}).TaskID
		s.respond(id, s.nextRequest(id, task.RequestOther, "kohlrabi"), args{"decision": "allow"})
		s.respond(id, s.nextRequest(id, task.RequestOther, "parsnip"), args{"decision": "deny"})
		r := s.c.wait(id)
		ended(t, r, task.Success, task.Completed)
		same(t, "denials", len(r.DeniedActions), 1)
		contains(t, "the allowed call", s.model.toolResults()[0], "kohlrabi")
		lacks(t, "the denied call", s.model.toolResults()[1], "parsnip")
	})
}

func TestRealAgentsSayWhenTheirQuotaResets(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, s subject) {
		resetsAt := time.Now().Add(time.Hour).Unix()
		first := s.c.work("Remember the aubergine.")
		r := s.c.run(fmt.Sprint("Go on.\n@limit ", resetsAt), args{"continue_task": first.TaskID})
		ended(t, r, task.QuotaError, task.Quota)
		same(t, "resets_at", r.ResetsAt.Unix(), resetsAt)
		same(t, "tokens", r.Usage.TotalTokens, 0)
	})
}
