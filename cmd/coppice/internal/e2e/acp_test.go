//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// unknownACPAgent serves a variant of the stand-in, under a name that Coppice does not know.
func (w *world) unknownACPAgent(variant string) *client {
	program := filepath.Join(w.dir, "helper")
	must(w.t, os.Symlink(filepath.Join(bin, "agy"), program))
	w.configure("", fmt.Sprintf("[backends.other]\ntype = 'acp'\nargv = [%q, 'acp']\nenv = {STANDIN = %q}", program, variant))
	return w.with("COPPICE_BACKEND=other").serve()
}

func TestAnACPAgentsQuestionsAreAnsweredOnlyByAPerson(t *testing.T) {
	w := newWorld(t, "COPPICE_BACKEND=agy-acp")
	c := w.serve()
	const form = `@form {"count":{"type":"integer"},"keep":{"type":"boolean","title":"Keep it?"},` +
		`"sizes":{"type":"array","items":{"anyOf":[{"const":"s","title":"Small"},{"const":"l","title":"Large"}]}}}`
	r := c.work("@choose Which colour?\n"+form, args{"auto_approve": true})
	same(t, "with nobody to ask", r.Response+denials(r.DeniedActions), "No forms.Question Which colour? by approval []\n")
	contains(t, "what it was told", w.lastAgyCall().Prompt, "Decide for yourself")

	id := c.start("@choose Which colour?", isolated, args{"auto_approve": true, "ask": true}).TaskID
	same(t, "the choices", c.settle(id, task.RequestQuestion, "Which colour?", args{"text": "blue"}).Options, []string{"Red", "Blue"})
	same(t, "the choice", c.wait(id).Response, "Choice 2")

	c.start("@choose Which colour?\n"+form, args{"continue_task": id, "ask": true})
	c.settle(id, task.RequestQuestion, "Which colour?", args{"text": "Green"})
	c.settle(id, task.RequestQuestion, "must be one of the options", args{"decision": "deny", "text": "Mauve"})
	c.settle(id, task.RequestQuestion, "Tell me.\ncount", args{"text": "many"})
	c.settle(id, task.RequestQuestion, "must be integer", args{"text": "3"})
	c.settle(id, task.RequestQuestion, "Keep it?", args{"text": "no"})
	c.settle(id, task.RequestQuestion, "sizes", args{"text": "Large, small"})
	same(t, "the form", c.wait(id).Response, `{"action":"accept","content":{"count":3,"keep":false,"sizes":["l","s"]}}`)
	contains(t, "an answer in the user's own words", w.lastAgyCall().Prompt, "Mauve")
}

func TestAnACPAgentIsSteeredByTheExtensionThatItAdvertises(t *testing.T) {
	w := newWorld(t)
	c := w.unknownACPAgent("adapter")
	id := c.start("@run echo >asked", isolated, args{"ask": true}).TaskID
	c.watch(id, args{"wait": true})
	same(t, "the delivery", c.message(id, "More.\n@write steered x").Delivery, task.DeliverSteer)
	eventually(t, "the agent has it", func() bool { return w.has("../.gemini/injected") })
	c.settle(id, task.RequestCommand, "echo >asked", args{"decision": "allow"})
	r := c.wait(id)
	same(t, "the result", fmt.Sprint(r.FilesTouched, r.Messages, r.EarlierTurns, r.Usage.TotalTokens), "[asked steered] [] [] 100")
	same(t, "how often it was sent", strings.Count(fmt.Sprint(w.agyCalls()), "More."), 1)
}

func TestAnACPAgentThatCannotLoadASessionIsGivenTheEarlierPrompts(t *testing.T) {
	w := newWorld(t)
	c := w.unknownACPAgent("fleeting")
	id := c.start("Remember the aubergine.\n@write first x\n@run sh other", isolated, args{"ask": true}).TaskID
	c.watch(id, args{"wait": true})
	same(t, "the delivery", c.message(id, "And the leek.").Delivery, task.DeliverQueue)
	c.message(id, "Stop for the kale.", interrupting)
	eventually(t, "the next turn begins", func() bool { return strings.Contains(w.lastAgyCall().Prompt, "kale") })
	c.settle(id, task.RequestCommand, "sh other", args{"decision": "allow"}) // the stand-in obeys the earlier prompt too
	ended(t, c.wait(id), task.Success, task.Completed)
	for _, word := range []string{"aubergine", "leek", "kale"} {
		same(t, "how often it has "+word, strings.Count(w.lastAgyCall().Prompt, word), 1)
	}
}

// With ask these two run over ACP, where they must keep their arguments, their count and their conversation.
func TestRealAgentsThatAskOverACPLoseNothingByIt(t *testing.T) {
	for name, lacking := range map[string]args{"gemini": {"effort": "high"}, "opencode": {"max_tokens": 1000}} {
		t.Run(name, func(t *testing.T) {
			w, m := withAgents(t)
			c, ask := w.with("COPPICE_BACKEND="+name).serve(), args{"ask": true}
			for argument := range lacking {
				contains(t, "the refusal", c.refusal("general_task", ask, lacking, args{"prompt": "x"}), argument+": ")
			}
			w.write("../extra/file", "aubergine")
			// OpenCode would go on with this turn's agent, which allows every command.
			first := c.work("Remember the leek.", args{"auto_approve": true, "cwd": "src"})
			before, id := len(m.requests), first.TaskID
			c.start("Go on.\n@read "+w.dir+"/extra/file\n@write ../docs/new x\n@run echo x >redirected",
				ask, args{"continue_task": id, "auto_approve": false, "add_dirs": []string{w.dir + "/extra"}})
			c.settle(id, task.RequestCommand, "echo x >redirected", args{"decision": "allow"})
			r := c.wait(id)
			ended(t, r, task.Success, task.Completed)
			same(t, "the result", fmt.Sprint(r.FilesTouched, r.DeniedActions, r.Warnings), "[docs/new src/redirected] [] []")
			same(t, "tokens", r.Usage.TotalTokens, (len(m.requests)-before)*(inputTokens+outputTokens))
			lacks(t, "the request", m.lastRequest(), `ffort":"high"`)

			r = call[task.Result](c, "explore_task", ask, args{"continue_task": id, "prompt": "Look.\n@write forbidden x"})
			ended(t, r, task.Success, task.Completed)
			contains(t, "a read-only turn's write", denials(r.DeniedActions), "write_file")
			same(t, "the file", w.in(r.Cwd).has("forbidden"), false)

			r = c.work("And now without.", args{"continue_task": id, "ask": false})
			same(t, "the conversation", r.ConversationID, first.ConversationID)
			contains(t, "what the model saw", m.lastRequest(), "leek", "aubergine")
		})
	}
}

func TestRealAgentsPassOnWhenAQuotaComesBack(t *testing.T) {
	w, _ := withAgents(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", "7200")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, apiError(429, "Your quota will reset after 2h0m0s.",
			args{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7200s"}))
	}))
	defer server.Close()
	w.pointAgentsAt(server.URL)
	c := w.serve()
	for _, name := range []string{"gemini", "gemini-acp", "opencode", "opencode-acp"} {
		earliest := time.Now().Add(2 * time.Hour)
		r := c.run("Hello.", args{"backend": name})
		ended(t, r, task.QuotaError, task.Quota)
		if r.ResetsAt.Before(earliest) || r.ResetsAt.After(time.Now().Add(2*time.Hour+time.Second)) {
			t.Errorf("%s: resets_at is %v, for: %s", name, r.ResetsAt, r.Error)
		}
	}
}

// The Gemini CLI would forget the whole turn if it were cancelled then.
func TestRealAgentsKeepATurnThatIsInterruptedWhileTheModelThinks(t *testing.T) {
	for _, name := range []string{"gemini", "gemini-acp", "opencode", "opencode-acp"} {
		t.Run(name, func(t *testing.T) {
			w, m := withAgents(t)
			s := subject{world: w, model: m, c: w.serve()}
			id := s.c.start("Remember the aubergine.\n@read docs/guide.md\n@think", isolated, args{"backend": name}).TaskID
			eventually(t, "the model thinks after a step", func() bool { return m.thinking.Load() && len(s.c.watch(id).Steps) > 0 })
			s.c.message(id, "Stop for the leek.", interrupting)
			ended(t, s.c.wait(id), task.Success, task.Completed)
			s.heardOnce("aubergine", "leek")
			same(t, "the step is there", strings.Count(s.heard(), "guide.md") >= 2, true)
		})
	}
}
