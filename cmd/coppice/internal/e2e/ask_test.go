//go:build linux

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

func TestAgyWaitsForEachAnswerAndResumes(t *testing.T) {
	w, c := agyWorld(t)
	w.write("../notes/one", "1")
	w.write("../notes/two", "2")
	notes := w.dir + "/notes"
	const once, unwanted = "MARK=1 sh -c 'echo ran >>log' && sleep 0", "sh -c 'echo no >unwanted'"
	h := call[task.Handle](c, "general_task", isolated, withAsk, args{"prompt": lines([]string{
		"@run " + once, "@run git config user.a 1", "@run git config user.b 2", "@run " + once, "@run " + unwanted,
		"@ask Which colour?", "@read " + notes + "/one", "@read " + notes + "/two", "@write " + notes + "/three 3",
	})})
	id := h.TaskID
	contains(t, "the note", h.Note, "answer_task")
	first := c.nextRequest(id, task.RequestCommand, once)
	same(t, "the blocked call's requests", h.Requests, []task.AgentRequest{first})
	contains(t, "what else it allows", first.Note, "also allows: sh -c 'echo ran >>log'")
	same(t, "the phase", c.watch(id).Phase, "awaiting an answer")
	contains(t, "the hint", call[task.Waited](c, "wait_tasks").Hint, "answer_task")
	for _, command := range []string{"watch", "wait", "list"} {
		out := w.coppice(command)
		contains(t, command, out.stderr, once, "coppice answer "+id+" req_1 allow")
		same(t, command+" exits as still going", out.code == 3, command != "list")
	}

	for want, bad := range map[string]args{
		"has no request":   {"request_id": "req_2", "decision": "allow"},
		"needs one of":     {"request_id": "req_1", "text": "yes"},
		"is given no text": {"request_id": "req_1", "decision": "allow", "text": "but be careful"},
	} {
		contains(t, "the refusal", c.refusal("answer_task", args{"task_id": id}, bad), want)
	}
	denying := w.with("AGY_MCP_DENY_AUTO_APPROVE=1")
	contains(t, "the refusal", denying.coppice("answer", id, "req_1", "always").stderr, "AGY_MCP_DENY_AUTO_APPROVE")
	same(t, "the decision", cli[task.Answered](w, "answer", id, "req_1", "allow").Decision, task.Allow)
	contains(t, "a second answer", w.coppice("answer", id, "req_1", "deny").stderr, "answered already")

	config := c.nextRequest(id, task.RequestCommand, "git config user.a 1")
	same(t, "what always allows", config.AlwaysAllows, []string{"git config"})
	c.decide(id, config, task.Always)
	// The resumed run has the first answer's rule too, so that line runs again unasked.
	c.decide(id, c.nextRequest(id, task.RequestCommand, unwanted), task.Deny, "Leave that file alone.")

	question := c.nextRequest(id, task.RequestQuestion, "Which colour?")
	contains(t, "the prompt", w.lastAgyCall().Prompt, "Leave that file alone.")
	contains(t, "the refusal", w.coppice("answer", id, question.ID, "allow").stderr, "needs an answer")
	contains(t, "the refusal", w.coppice("answer", id, question.ID, "always", "--text=x").stderr, "does not apply")
	cli[task.Answered](denying, "answer", id, question.ID, "--text", "Teal")

	read := c.nextRequest(id, task.RequestRead, notes+"/one")
	contains(t, "the prompt", w.lastAgyCall().Prompt, "answers your question:\nTeal")
	contains(t, "the refusal", w.with("AGY_MCP_ROOT="+w.path(".")).coppice("answer", id, read.ID, "allow").stderr,
		"outside AGY_MCP_ROOT")
	c.decide(id, read, task.Always)
	edit := c.nextRequest(id, task.RequestEdit, notes+"/three")
	contains(t, "the note", edit.Note, "outside the task's folders")
	c.message(id, "@run git config user.c 3\n@read "+notes+"/two")
	c.decide(id, edit, task.Allow)

	r := c.wait(id)
	ended(t, r, task.Success, task.Completed)
	same(t, "what ran", w.in(r.Cwd).sh("cat log "+notes+"/three; git config user.b; git config user.c"),
		"ran\nran\n3\n2\n3")
	same(t, "the files", r.FilesTouched, paths("log"))
	if len(r.DeniedActions) != 1 || r.DeniedActions[0].Target != unwanted {
		t.Errorf("denied_actions is %s", asJSON(r.DeniedActions))
	}
	transcript := c.watch(id).Content
	contains(t, "the transcript", transcript, "? req_1: command: MARK=1", "» req_2: always", "» req_3: deny: Leave that")
	lacks(t, "the transcript", transcript, "attention: blocked")

	// An agent that insists is not asked about twice.
	c.start("@insist "+unwanted, args{"continue_task": id})
	c.decide(id, c.nextRequest(id, task.RequestCommand, unwanted), task.Deny)
	ended(t, c.wait(id), task.Error, task.Denied)

	later := args{"continue_task": id, "prompt": "@run git config user.d 4"}
	for name, r := range map[string]*task.Result{
		"a read-only turn":                call[task.Result](c, "explore_task", later, args{"ask": false}),
		"a server that may grant nothing": call[task.Result](denying.serve(), "general_task", later, withAsk),
	} {
		same(t, "the denials of "+name, len(r.DeniedActions), 1)
	}
	r = call[task.Result](c, "general_task", later, args{"ask": false})
	same(t, "the denials of a later turn", len(r.DeniedActions), 0)
}

func TestAnAllowedEditOutsideTheScopeStaysAViolation(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	h := call[task.Handle](c, "general_task", isolated, withAsk,
		args{"backend": "agy-acp", "edit_scope": []string{"src"}, "prompt": "@write .coppice.toml x\n@write stray x"})
	request := c.nextRequest(h.TaskID, task.RequestEdit, h.Worktree.Path+"/stray")
	contains(t, "the note", request.Note, "stays a scope violation")
	c.decide(h.TaskID, request, task.Allow)
	same(t, "the files", c.wait(h.TaskID).FilesTouched, paths("stray"))
	w.refusesMerge(c, h.TaskID, nil, task.RefusedScope, "stray")
}

func TestARequestClosesWithItsTurn(t *testing.T) {
	w, c := agyWorld(t)
	for name, end := range map[string]func(id string){
		"cancel": func(id string) { ended(t, c.cancel(id), task.Error, task.Cancelled) },
		"crash": func(id string) {
			must(t, syscall.Kill(w.supervisorOf(id), syscall.SIGKILL))
			eventually(t, "the turn is lost", func() bool { return c.watch(id).Result != nil })
		},
		"interrupt": func(id string) {
			c.message(id, "@say Changed.", interrupting)
			eventually(t, "the task ends", func() bool { return c.watch(id).Result != nil })
			same(t, "the answer", c.wait(id).Response, "Changed.")
			same(t, "the conversation's turns", c.wait(id).NumTurns, 2)
		},
	} {
		id := c.start("@run sleep 0", isolated, withAsk, args{"supervise": false}).TaskID
		request := c.nextRequest(id, task.RequestCommand, "sleep 0")
		end(id)
		same(t, "the requests after a "+name, len(c.watch(id).Requests), 0)
		contains(t, "the transcript after a "+name, c.watch(id).Content, "req_1 was closed")
		contains(t, "the refusal after a "+name, w.coppice("answer", id, request.ID, "allow").stderr, "no longer waits")
	}
}

func TestARequestInABatchFiresAWebhookAndIsAnsweredOnce(t *testing.T) {
	w := newWorld(t)
	url, next := receiver(t)
	w.webhook(url, newSecret)
	c := w.serve()
	waited := call[task.Waited](c, "batch_tasks", withAsk, args{"tasks": []args{
		{"name": "plain", "prompt": "true; echo done", "supervise": false},
		{"name": "curious", "prompt": "@ask Secret plans?", "backend": "agy", "auto_approve": true},
	}})
	i := slices.IndexFunc(waited.Tasks, func(r task.Report) bool { return r.Name == "curious" })
	same(t, "the requests", len(waited.Tasks[i].Requests), 1)
	d := next()
	d.answer <- http.StatusOK
	contains(t, "the event", string(d.body), `"task.blocked"`, `"request_id":"req_1","kind":"question"`)
	lacks(t, "the event", string(d.body), "Secret")

	taken := make(chan string)
	for _, answer := range []string{"first", "second", "third", "fourth"} {
		go func() {
			if w.coppice("answer", "curious", "req_1", "--text", answer).code != 0 {
				answer = ""
			}
			taken <- answer
		}()
	}
	winners := <-taken + <-taken + <-taken + <-taken
	next().answer <- http.StatusOK
	ended(t, c.wait("curious"), task.Success, task.Completed)
	ended(t, c.wait("plain"), task.Success, task.Completed)
	if prompt := w.lastAgyCall().Prompt; !strings.HasSuffix(prompt, "question:\n"+winners) {
		t.Errorf("%q were taken, and the prompt is %q", winners, prompt)
	}
}

func TestAgyKeepsItsConversationAtAnInterruptAndSaysWhenItsQuotaResets(t *testing.T) {
	w, c := agyWorld(t)
	id := c.start("@ask Anyone?\n@say holding\n@run "+forever, isolated, args{"auto_approve": true}).TaskID
	eventually(t, "the command runs", func() bool { return strings.Contains(c.watch(id).Content, forever) })
	began := time.Now()
	c.message(id, "@quota", interrupting)
	r := c.watch(id, args{"wait": true})
	ended(t, r.Result, task.Quota.Status(), task.Quota)
	same(t, "the conversation's turns", r.NumTurns, 2)
	same(t, "the messages left", len(r.Messages), 0)
	lacks(t, "the second prompt", w.lastAgyCall().Prompt, forever)
	const wait = 4*time.Hour + 2*time.Minute
	if r.ResetsAt.Before(began.Add(wait)) || r.ResetsAt.After(time.Now().Add(wait+time.Second)) {
		t.Errorf("resets_at is %s", r.ResetsAt)
	}
	contains(t, "the output", w.coppice("watch", id).stderr, "the quota resets at")
}

func TestATerminalPromptsForEachRequest(t *testing.T) {
	w := newWorld(t, "COPPICE_BACKEND=agy")
	w.write("../orders", "@run sleep 0\n@run sleep 0.0\n@run sleep 0.00\n@ask Which?\n@say All done.")
	w.write("../plan.json", `{"ask":true,"tasks":[{"prompt":"@run sleep 0\n@run sleep 0.0"}]}`)
	s := w.terminal(`trap : INT; coppice run --ask --worktree "$(cat ~/orders)"; echo first $?; read _; ` +
		`coppice batch ~/plan.json; echo second $?; read _; coppice run --ask '@run sleep 0'`)
	s.shows(`(?s)req_1, command: sleep 0\n.*Allow it\?`)
	s.press("maybe", "Enter").shows(`maybe\nAllow it\?`)
	s.press("y", "Enter").shows(`(?s)req_2, command.*Allow it\?`)

	// What was half typed for a request that another process answers must not answer the next.
	s.press("y").shows(`(?s)req_2, command.*\]: y`)
	cli[task.Answered](w, "answer", "latest", "req_2", "allow")
	s.shows(`(?s)\nreq_2 no longer waits.*req_3, command.*Allow it\?`)
	s.press("Enter", "n too slow", "Enter").shows(`(?s)req_3: deny: too slow.*Which\?\nYour answer`)
	s.press("That one", "Enter").shows(`(?s)allow: That one.*All done.*: success in.*first 0`)

	s.press("Enter").shows(`(?s)first 0.*req_1, command.*Allow it\?`)
	s.press("y", "Enter").shows(`(?s)first 0.*req_2, command.*Allow it\?`)
	s.press("C-d").shows(`(?s)awaiting an answer.*coppice answer \w+ req_2 allow.*second 3`)

	s.press("Enter").shows(`(?s)second 3.*req_1, command.*Allow it\?`)
	s.press("C-c").shows(`(?s)error \(cancelled\).*ended with`)
}
