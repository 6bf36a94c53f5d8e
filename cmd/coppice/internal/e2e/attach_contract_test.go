//go:build linux

package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// attach opens a task's agent, for a person who has answered what it asks at its first start.
func (s subject) attach(terminal screen, r *task.Result, conversation string) {
	s.t.Helper()
	s.write("../.claude.json", asJSON(args{
		"hasCompletedOnboarding": true, "customApiKeyResponses": args{"approved": []string{"dummy"}},
		"projects": args{r.Cwd: args{"hasTrustDialogAccepted": true}},
	}))
	s.write("../.codex/config.toml", "notice.model_migrations.'gpt-5.5' = 'gpt-6-sol'\n"+s.read("../.codex/config.toml"))
	terminal.start("coppice attach " + r.TaskID)
	for !strings.Contains(terminal.shows(conversation+"|Open restricted"), conversation) {
		terminal.press("Enter")
	}
}

// submit presses Enter until the screen shows the effect. The Gemini CLI takes one that comes soon after another key
// for a new line.
func (s screen) submit(line, effect string) {
	s.tmux("set-buffer", line)
	s.tmux("paste-buffer", "-p", "-r")
	s.shows(regexp.QuoteMeta(line))
	pressed := time.Now()
	eventually(s.t, "the screen shows "+effect, func() bool {
		shown := regexp.MustCompile(effect).MatchString(s.shows(""))
		if !shown && time.Since(pressed) > time.Second {
			s.press("Enter")
			pressed = time.Now()
		}
		return shown
	})
}

func TestContractAPersonJoinsTheConversation(t *testing.T) {
	contract(t, append([]string{"agy", "agy-acp"}, remote...), func(t *testing.T, s subject) {
		if s.name != "gemini-acp" { // it is refused an untrusted repository
			s.giveAgentsHooks()
		}
		first := s.c.work("Mind the aubergine.")
		terminal := s.prompt()
		s.attach(terminal, first, "aubergine")
		terminal.submit("Mind the parsnip.", `(?s)Done\..*parsnip.*Done\.`)
		terminal.submit("/exit", "exit=0")
		ended(t, s.c.wait(first.TaskID), task.Success, task.Completed)
		same(t, "the repository ran something", s.has("../ran"), false)

		next := s.c.work("Mind the marrow.", args{"continue_task": first.TaskID})
		same(t, "the conversation", next.ConversationID, first.ConversationID)
		contains(t, "what the model saw", s.model.lastRequest(), "aubergine", "parsnip", "marrow")
	})
}
