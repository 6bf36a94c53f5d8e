package codex

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless/headlesstest"
)

const (
	accepted = `{"id":"turn/steer","result":{}}`
	refused  = `{"id":"turn/steer","error":{"code":-32600,"message":"no active turn to steer"}}`
)

func notice(method, fields string) string {
	return `{"method":"` + method + `","params":{"threadId":"t",` + fields + `}}`
}

func starts(id string) string { return notice("turn/started", `"turn":{"id":"`+id+`"}`) }

func ends(id, status string) string {
	return notice("turn/completed", `"turn":{"id":"`+id+`","status":"`+status+`"}`)
}

func echo(id string) string {
	return notice("item/completed", `"item":{"type":"userMessage","clientId":"`+id+`"}`)
}

var answers = notice("item/completed", `"item":{"type":"agentMessage","text":"Done."}`)

func TestMessagesAreConfirmedOnlyOnceInTheConversation(t *testing.T) {
	for name, c := range map[string]struct {
		script func(a *headlesstest.Agent)
		// want is whether the prompt was confirmed, the messages that were, the reason and the mark.
		want string
	}{
		"none passes a message that is refused": {func(a *headlesstest.Agent) {
			a.Print(starts("1"), echo(promptID))
			for _, id := range []string{"one", "two", "three"} {
				a.Message(id)
			}
			a.Expect("one")
			a.Print(accepted, echo("one"), answers)
			a.Expect("two")
			a.Print(refused)
			a.Message("four")
			a.Print(ends("1", "completed"))
		}, "true [one] completed 1"},
		"an interrupt loses a message that was accepted": {func(a *headlesstest.Agent) {
			a.Print(starts("1"), echo(promptID))
			a.Message("lost")
			a.Expect("lost")
			a.Print(accepted)
			a.Interrupt()
			a.Expect("turn/interrupt")
			a.Print(ends("1", "interrupted"))
		}, "true [] crashed 1"},
		"a message that is saved as the turn ends is shown to the model": {func(a *headlesstest.Agent) {
			a.Print(starts("1"), echo(promptID), answers)
			a.Message("late")
			a.Expect("late")
			a.Print(accepted, echo("late"), ends("1", "completed"))
			a.Expect("turn/start")
			a.Print(starts("2"), echo(""), answers, ends("2", "completed"))
		}, "true [late] completed 2"},
		"an interrupt waits for the turn to start": {func(a *headlesstest.Agent) {
			a.Interrupt()
			a.Print(starts("1"))
			a.Expect(`"turnId":"1"`)
			a.Print(ends("1", "interrupted"))
		}, "false [] crashed 1"},
		"a version that cannot confirm is sent none": {func(a *headlesstest.Agent) {
			a.Print(starts("1"), echo(""))
			a.Message("next turn")
			a.Print(answers, ends("1", "completed"))
		}, "true [] completed 1"},
		"a withdrawn request is not answered": {func(a *headlesstest.Agent) {
			a.Print(starts("1"), `{"id":0,"method":"item/commandExecution/requestApproval","params":{"command":"make"}}`)
			waiting := <-a.Asked
			a.Print(notice("serverRequest/resolved", `"requestId":0`))
			<-waiting.Done()
			a.Print(answers, ends("1", "completed"))
		}, "true [] completed 1"},
	} {
		t.Run(name, func(t *testing.T) {
			a, o := headlesstest.Play(t, New, backend.Request{Ask: true}, func(a *headlesstest.Agent) {
				a.Print(`{"id":"thread/start","result":{"thread":{"id":"t"}}}`)
				a.Expect("initialize")
				a.Expect("turn/start")
				c.script(a)
				a.ExpectEnd()
			})
			if got := fmt.Sprintf("%v %v %s %s", a.HasPrompt, a.Received, o.Reason, o.Mark); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
