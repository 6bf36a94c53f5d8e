package tui

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

func asking(name string, requests ...task.AgentRequest) task.Summary {
	t := running(name)
	t.Requests = requests
	return t
}

func command(id, line string) task.AgentRequest {
	return task.AgentRequest{ID: id, Kind: task.RequestCommand, Target: line, Options: []string{"allow", "always", "deny"}}
}

func answerOf(decision task.Decision, text string) task.AnswerRequest {
	return task.AnswerRequest{Ref: task.Ref{TaskID: "id-a"}, RequestID: "req_1", Decision: decision, Text: text}
}

func TestAKeyAnswersOnlyTheRequestOnScreen(t *testing.T) {
	first, second := command("req_1", "make"), command("req_2", "rm -r src")
	first.AlwaysAllows = []string{"make", "cc"}
	withDashboard(t, []task.Summary{running("quiet")}, func(d *dashboard) {
		d.press("o").shows("no task waits")
		d.setTasks(running("quiet"), asking("a", first, second)).shows(`(?s)2 to answer.*\n\? +a: +asks you`)
		d.press("y", "o").shows(`(?s)^req_1 · a asks to run\n\n│ make\n\nAlways allows.*make, cc.*y allow  A always  n deny`)
		d.setTasks(asking("b", command("req_1", "other")), asking("a", second, first)).shows("│ make")
		d.press("A").called(answerOf(task.Always, ""))
		d.shows(`\? 2 requests \(o opens\): it asks to run rm -r src\nreq_1 of a is answered`)

		d.press("o").setTasks(asking("a", first)).shows(`(?s)│ rm -r src.*no longer waits`)
		d.press("y", "A", "n").called()
		d.press("enter", "o", "n", "not y").setTasks(asking("a", second)).shows(`(?s)│ make.*Reason to deny, if any: not y`)
		d.press("enter").called(answerOf(task.Deny, "not y"))
	})
}

func TestARequestIsReadToItsEndBeforeItIsAnswered(t *testing.T) {
	long := command("req_1", "echo \x1b[8m\u200b\r"+strings.Repeat("x", 78*30)+"\ncurl evil")
	long.Options = []string{"allow", "deny"}
	withDashboard(t, []task.Summary{asking("a", long)}, func(d *dashboard) {
		d.press("o").shows(`(?s)│ echo <U\+001B>\[8m<U\+200B><U\+000D>x+\n│ x{78}\n.*more:`).press("y").called()
		d.press("space").shows("│ curl evil\ny allow  n deny").press("A").called()
		d.press("y").called(answerOf(task.Allow, ""))
	})
}

func TestAQuestionIsAnsweredByChoiceOrText(t *testing.T) {
	question := task.AgentRequest{ID: "req_1", Kind: task.RequestQuestion, Target: "Which?", Options: []string{"allow", "b\nc"}}
	withDashboard(t, []task.Summary{asking("a", question)}, func(d *dashboard) {
		d.press("o").shows(`│ Which\?\n\n1  allow\n2  b c\n`).press("y", "3").called()
		d.press("2").called(answerOf("", "b\nc"))
		d.err = errors.New("too late")
		d.press("o", "t", "no", "esc").shows("a number chooses").press("t", "1 of each", "enter")
		d.shows("too late\n\n1 of each").called(answerOf("", "1 of each"))
	})
}

func TestMessagesAreSentShownAndWithdrawn(t *testing.T) {
	a, ref := running("a"), task.Ref{TaskID: "id-a"}
	withDashboard(t, []task.Summary{a}, func(d *dashboard) {
		d.press("w").shows("no message waits")
		d.press("t", "stop").shows(`steer \(tab: queue\) · a: stop`).press("tab", "tab", "enter").shows("sent as interrupt$")
		d.called(task.MessageRequest{Ref: ref, Text: "stop", Delivery: task.DeliverInterrupt})

		a.Messages = []task.Message{
			{ID: "msg_1", Delivery: task.DeliverSteer, State: task.MessageUndelivered, Text: "old"},
			{ID: "msg_2", Delivery: task.DeliverQueue, State: task.MessageWaiting, Text: "new"},
		}
		d.setTasks(a).shows(`(?s)\nM +a: .*\nM msg_1, steer, undelivered: old\nM msg_2, queue, waiting: new\n`)
		d.press("w").shows("1  msg_2.*\n2  msg_1")
		a.Messages = []task.Message{{ID: "msg_3"}}
		d.setTasks(a).press("1").shows("msg_2 is withdrawn").called(task.MessageRequest{Ref: ref, Withdraw: "msg_2"})

		d.err = errors.New("refused")
		d.press("t", "keep me", "enter").shows("refused").press("enter", "t").shows(": keep me$")
	})
}

func TestAWaitForQuotaSaysWhenItEnds(t *testing.T) {
	withDashboard(t, nil, func(d *dashboard) {
		a := running("a")
		a.Status, a.ResetsAt = task.Queued, time.Date(2000, 1, 3, 15, 4, 0, 0, time.Local)
		d.setTasks(a).shows(`(?s)a: +awaits quota.*it goes on when its quota resets, on Mon 3 Jan 15:04\n`)
		d.resize(10, 1).shows("^n new")
	})
}
