//go:build unix

package e2e

import (
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

var withForms = args{"elicitation": args{}}

// An elicited call is one that the server answers with forms.
type elicited struct {
	*peer
	tool      string
	arguments args
	drop      func()
	last      envelope
}

func (p *peer) elicited(tool string, arguments args) *elicited {
	return &elicited{peer: p, tool: tool, arguments: arguments, drop: p.begin(tool, arguments)}
}

// shows reads the next message, which must be a form with these parts.
func (e *elicited) shows(parts ...string) *elicited {
	e.t.Helper()
	e.last = e.next()
	form := e.last.Params.shownForm
	if e.modern {
		form = e.last.Result.InputRequests["answer"].Params
	}
	if form.Message == "" {
		e.t.Fatalf("not a form: %s", asJSON(e.last))
	}
	contains(e.t, "the form", form.Message+string(form.RequestedSchema), parts...)
	return e
}

func (e *elicited) respond(action string, content args) *elicited {
	response := args{"action": action, "content": content}
	if e.modern {
		e.drop = e.begin(e.tool, e.arguments,
			args{"requestState": e.last.Result.RequestState, "inputResponses": args{"answer": response}})
	} else {
		e.send(args{"id": e.last.ID, "result": response})
	}
	return e
}

func (e *elicited) isWithdrawn() {
	e.t.Helper()
	said := e.next()
	same(e.t, "what follows the form", []any{said.Method, said.Params.RequestID}, []any{"notifications/cancelled", e.last.ID})
}

// script returns an order that agy may not run unasked, and that makes a file.
func script(name string) string { return "@run sh -c 'echo >" + name + "'" }

func TestABlockedCallAsksTheUserAndKeepsWaiting(t *testing.T) {
	takesLong(t)
	for name, how := range map[string]struct{ http, modern bool }{
		"stdio": {}, "http": {http: true}, "modern stdio": {modern: true}, "modern http": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			w, c := agyWorld(t)
			p := &peer{name: "editor", capabilities: withForms, modern: how.modern}
			if how.http {
				p = p.overHTTP(w.serveHTTP())
			} else {
				p = p.overStdio(w)
			}
			e := p.elicited("general_task", args{"ask": true, "name": "job", "prompt": lines([]string{
				script("allowed"), script("denied"), script("elsewhere"), script("dismissed"), "@ask Which\u202e one?",
			})})
			e.shows("job asks to run:\n\n    sh -c 'echo >allowed'", `["allow","always","deny"]`)
			e.respond("accept", args{"decision": "allow"}).shows(">denied")
			reason := "was refused"
			if how.http == how.modern {
				time.Sleep(2 * time.Second) // only a person takes this long
				e.respond("decline", nil)
			} else {
				reason = "Not that one."
				e.respond("accept", args{"decision": "deny", "text": reason})
			}
			e.shows(">elsewhere")
			contains(t, "the agent's prompt", w.lastAgyCall().Prompt, reason)
			cli[task.Answered](w, "answer", "job", "req_3", "allow")
			if how.modern {
				e.respond("accept", args{"decision": "deny"})
			} else {
				e.isWithdrawn()
			}
			dismissed := e.shows(">dismissed").respond("cancel", nil).reply()
			contains(t, "after a dismissal", asJSON(dismissed), `"request_id":"req_4"`, "it was dismissed")
			contains(t, "the next wait", asJSON(p.call("wait_tasks", args{})), `"request_id":"req_4"`)

			cli[task.Answered](w, "answer", "job", "req_4", "deny")
			e = p.elicited("watch_task", args{"wait": true})
			if how.http {
				e.shows("Which<U+202E> one?")
			} else {
				e.shows("Which").respond("accept", args{}).reply()
				e = peer{name: "other", capabilities: withForms, modern: how.modern}.overStdio(w).elicited("wait_tasks", args{})
				e.shows("Which")
			}
			contains(t, "the end", asJSON(e.respond("accept", args{"text": "The blue."}).reply()), `"status":"success"`)
			contains(t, "the agent's prompt", w.lastAgyCall().Prompt, "The blue.")
			same(t, "what ran", c.wait("job").FilesTouched, paths("allowed", "elsewhere"))
			same(t, "the tasks", len(c.list()), 1)
		})
	}
}

func TestAFormEndsWithItsCall(t *testing.T) {
	w, c := agyWorld(t)
	s := w.serveHTTP()
	editor, plan := peer{name: "editor", capabilities: withForms}, args{"ask": true, "tasks": []args{{"prompt": script("one")}}}
	editor.overHTTP(s).elicited("batch_tasks", plan).shows(">one").drop()
	p := editor.overHTTP(s)
	e := p.elicited("batch_tasks", plan).shows(">one")
	p.send(args{"id": e.last.ID, "error": args{"code": -32603, "message": "no screen"}})
	contains(t, "after the client's error", asJSON(p.reply()), wasRepeated, "could not ask", `"request_id":"req_1"`)
	same(t, "the tasks", len(c.list()), 1)

	urlOnly := peer{capabilities: args{"elicitation": args{"url": args{}}}}.overHTTP(s)
	contains(t, "a client without forms", asJSON(urlOnly.call("wait_tasks", args{})), `"request_id":"req_1"`)

	p = editor.overStdio(w)
	p.begin("wait_tasks", args{"wait_ms": 300})
	last := p.next()
	for last.Method != "" { // the form and its withdrawal, if there was time for them
		last = p.next()
	}
	contains(t, "when the time is up", string(last.Result.StructuredContent), `"request_id":"req_1"`)
	p.elicited("wait_tasks", args{}).shows(">one").respond("accept", args{"decision": "always"})
	same(t, "the batch's task", p.reply().Tasks[0].Status, task.Success)

	work := args{"ask": true, "prompt": script("two")}
	e = p.elicited("general_task", work).shows(">two")
	p.cancel(p.lastID)
	e.isWithdrawn()
	eventually(t, "a cancel ends the task", func() bool { return c.list()[0].FinishedReason == task.Cancelled })

	modern := peer{capabilities: withForms, modern: true}.overHTTP(s)
	for _, state := range []string{"", "garbled", `{"form":{}}`} {
		again := args{"requestState": state, "inputResponses": args{"answer": args{"action": "cancel"}}}
		contains(t, "a bad state", modern.call("general_task", work, again).Error, "requestState")
	}
	same(t, "the tasks in the end", len(c.list()), 2)
}
