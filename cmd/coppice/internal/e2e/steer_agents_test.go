//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// onClaudeAndCodex runs a test on the two agents that have protocols of their own for steering.
func onClaudeAndCodex(t *testing.T, test func(t *testing.T, s subject)) {
	contract(t, append([]string{"agy", "agy-acp", "gemini", "gemini-acp", "opencode", "opencode-acp"}, remote...), test)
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

func TestRealAgentsTakeALateMessageAndAreInterruptedAtARequest(t *testing.T) {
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

		// An interrupt withdraws a request, which is no denial.
		s.c.start("Go on.\n"+s.askToRun("sh "+s.dir+"/script"), args{"continue_task": id, "ask": true})
		note := s.c.watch(id, args{"wait": true}).Requests[0].Note
		same(t, "the command leaves a sandbox", strings.Contains(note, "outside the sandbox"), s.name == "codex")
		s.c.message(id, "Write there.\n@write "+s.dir+"/allowed x\n@write "+s.dir+"/denied x", interrupting)
		eventually(t, "the edit is asked about", func() bool {
			requests := s.c.watch(id).Requests
			return len(requests) == 1 && requests[0].Kind == task.RequestEdit
		})
		s.c.settle(id, task.RequestEdit, "/allowed", args{"decision": "allow"})
		s.c.settle(id, task.RequestEdit, "/denied", args{"decision": "deny", "text": "It scares the fennel."})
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
		first := s.c.settle(id, task.RequestQuestion, "Which soup?", args{"text": "Neither, take celeriac"})
		same(t, "the options", first.Options, []string{"Leek", "Kale"})
		s.c.settle(id, task.RequestQuestion, "Which salad?", args{"decision": "deny"})
		r := s.c.wait(id)
		ended(t, r, task.Success, task.Completed)
		same(t, "denied_actions", denials(r.DeniedActions), "")
		contains(t, "the tool's result", s.model.toolResults()[0], "Neither, take celeriac", "Decide for yourself")

		// A read-only task asks its questions too, and no answer lets it write.
		s.write("../script", "touch made")
		id = call[task.Handle](s.c, "explore_task", isolated, args{"ask": true, "background": true, "prompt": lines([]string{
			"Ask.", s.askQuestions("stew"), "@write new x", s.askToRun("sh " + s.dir + "/script"),
		})}).TaskID
		s.c.settle(id, task.RequestQuestion, "Which stew?", args{"text": "Kale"})
		for _, request := range s.c.watch(id, args{"wait": true}).Requests {
			same(t, "who asks to run a command", s.name, "claude") // the kernel holds it
			s.c.settle(id, task.RequestCommand, request.Target, args{"decision": "allow"})
		}
		r = s.c.wait(id)
		ended(t, r, task.Success, task.Completed)
		same(t, "files_touched", r.FilesTouched, paths())
	})
}

func TestRealAgentsAskBeforeTheToolOfAnMCPServer(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, s subject) {
		s.sh("coppice setup " + s.name + " --backend sh --write")
		s.write("../.codex/config.toml", strings.Replace(s.read("../.codex/config.toml"),
			"[mcp_servers.coppice]\n", "[mcp_servers.coppice]\ndefault_tools_approval_mode = 'prompt'\n", 1))
		tool := map[string]string{"claude": "mcp__coppice__", "codex": "mcp__coppice/"}[s.name] + "discard_task"
		id := s.c.start("Go on.\n@tool "+tool+` {"task_id":"kohlrabi"}`+"\n@tool "+tool+` {"task_id":"parsnip"}`, isolated, args{"ask": true}).TaskID
		s.c.settle(id, task.RequestOther, "kohlrabi", args{"decision": "allow"})
		s.c.settle(id, task.RequestOther, "parsnip", args{"decision": "deny"})
		r := s.c.wait(id)
		ended(t, r, task.Success, task.Completed)
		same(t, "denials", len(r.DeniedActions), 1)
		contains(t, "the allowed call", s.model.toolResults()[0], "kohlrabi")
		lacks(t, "the denied call", s.model.toolResults()[1], "parsnip")
	})
}

func TestRealAgentsForkAnyTurnAndCountOnlyTheirOwnTokens(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, s subject) {
		id := s.c.start("Remember the aubergine.\n@think", isolated).TaskID
		eventually(t, "the model is at its answer", s.model.thinking.Load)
		resetsAt := time.Now().Add(time.Hour).Unix()
		limit := fmt.Sprint("\n@limit ", resetsAt)
		s.c.message(id, "Mind the kohlrabi."+limit, interrupting)
		r := s.c.wait(id)
		ended(t, r, task.QuotaError, task.Quota)
		if s.name == "codex" { // Claude Code tells only a subscriber
			same(t, "resets_at", s.c.watch(id).ResetsAt.Unix(), resetsAt)
		}
		plain := s.c.work("And the parsnip.", args{"continue_task": id})

		fork := func(turn int, prompt string) *task.Result {
			return call[task.Result](s.c, "fork_task", args{"task_id": id, "from_turn": turn, "prompt": prompt})
		}
		words := []string{"aubergine", "kohlrabi", "parsnip"}
		for i, word := range words {
			r = fork(i+1, "Go on.")
			ended(t, r, task.Success, task.Completed)
			same(t, "the usage after "+word, r.Usage, plain.Usage)
			s.heardOnce(words[:i+1]...)
			lacks(t, "the conversation", s.heard(), append([]string{"An earlier request"}, words[i+1:]...)...)
		}
		r = fork(3, "Go on."+limit)
		same(t, "the usage of a fork that fails", r.Usage, task.Usage{})
		same(t, "that of its next turn", s.c.work("Go on.", args{"continue_task": r.TaskID}).Usage, plain.Usage)
	})
}

func TestRealAgentsWithNobodyToAskDenyNothing(t *testing.T) {
	for name, how := range map[string]struct{ run, prefix string }{
		"claude": {"-p --allowedTools=mcp__coppice", "mcp__coppice__"},
		"codex":  {"exec -m gpt-5.5 -c mcp_servers.coppice.default_tools_approval_mode=approve -", "mcp__coppice/"},
	} {
		t.Run(name, func(t *testing.T) {
			w, m := withAgents(t)
			c := w.serve()
			id := c.start(script("made"), onAgy, args{"ask": true, "name": "job"}).TaskID
			c.watch(id, args{"wait": true})
			w.write("../orders", strings.ReplaceAll(`Look after it.
@tool *wait_tasks {"task_ids":["job"]}
@tool *answer_task {"task_id":"job","request_id":"req_1","decision":"allow"}`, "*", how.prefix))
			w.sh("coppice setup " + name + " --write; " + filepath.Join(*agentsDir, name) + " " + how.run + " <../orders")
			contains(t, "the wait", lines(m.toolResults()), "was put to the user")
			same(t, "what ran", c.wait(id).FilesTouched, paths("made"))
		})
	}
}
