package claude

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless/headlesstest"
	"github.com/coppice/coppice/runner/task"
)

const (
	opened  = `{"type":"system","subtype":"init","capabilities":["msg_lifecycle_v1","interrupt_cancel_queued_v1"]}`
	done    = `{"type":"result","subtype":"success"}`
	aborted = `{"type":"result","subtype":"error_during_execution","is_error":true}`
	asks    = `{"type":"control_request","request_id":"r","request":{"tool_name":"Bash","input":{"command":"%s"}}}`
)

func says(words string) string {
	return `{"type":"assistant","uuid":"` + words + `","message":{"content":[{"type":"text","text":"` + words + `"}]}}`
}

func echo(uuid string) string { return `{"type":"user","isReplay":true,"uuid":"` + uuid + `"}` }

func moves(uuid, state string) string {
	return `{"type":"command_lifecycle","command_uuid":"` + uuid + `","state":"` + state + `"}`
}

// takes reads a message, and returns its uuid.
func takes(a *headlesstest.Agent, words string) string {
	var m userMessage
	_ = json.Unmarshal([]byte(a.Expect(words)), &m)
	return m.UUID
}

func TestMessagesAreConfirmedOnlyOnceInTheConversation(t *testing.T) {
	for name, c := range map[string]struct {
		script func(a *headlesstest.Agent, prompt string)
		// want is whether the prompt was confirmed, the messages that were, the reason and the mark.
		want string
	}{
		"a late message keeps the input open": {func(a *headlesstest.Agent, prompt string) {
			a.Print(opened, echo(prompt))
			a.Message("late")
			late := takes(a, "late")
			a.Print(says("first"), done, moves(late, "started"), opened, echo(late), fmt.Sprintf(asks, "ls"))
			a.Expect(`"allow"`)
			a.Print(says("second"), done)
			a.Message("too late")
		}, "true [late] completed second"},
		"an interrupt drops a message that waits": {func(a *headlesstest.Agent, prompt string) {
			a.Print(opened, echo(prompt), says("first"))
			a.Message("lost")
			a.Print(moves(takes(a, "lost"), "queued"))
			a.Interrupt()
			a.Expect(`"cancel_queued":true`)
			a.Message("later")
			a.Print(`{"type":"user","uuid":"stopped"}`, aborted)
			a.Expect(`"cancel_queued":true`)
		}, "true [] crashed stopped"},
		"an interrupt comes before the prompt is taken": {func(a *headlesstest.Agent, prompt string) {
			a.Interrupt()
			a.Expect("interrupt")
			a.Print(moves(prompt, "cancelled"))
		}, "false [] crashed "},
		"a failure does not run the messages that wait": {func(a *headlesstest.Agent, prompt string) {
			a.Print(opened, echo(prompt))
			a.Message("waiting")
			takes(a, "waiting")
			a.Print(`{"type":"result","is_error":true,"api_error_status":429}`)
			a.Expect(`"cancel_queued":true`)
		}, "true [] quota "},
		"a version that cannot confirm is sent none": {func(a *headlesstest.Agent, _ string) {
			a.Print(`{"type":"system","subtype":"init"}`)
			a.Message("next turn")
			a.Print(says("first"), done)
		}, "true [] completed first"},
		"a withdrawn request is not answered": {func(a *headlesstest.Agent, prompt string) {
			a.Print(opened, echo(prompt), fmt.Sprintf(asks, "make"))
			waiting := <-a.Asked
			a.Print(`{"type":"control_cancel_request","request_id":"r"}`)
			<-waiting.Done()
			a.Print(says("first"), done)
		}, "true [] completed first"},
	} {
		t.Run(name, func(t *testing.T) {
			a, o := headlesstest.Play(t, New, backend.Request{Prompt: "prompt", Ask: true}, func(a *headlesstest.Agent) {
				a.Expect("initialize")
				c.script(a, takes(a, "prompt"))
				a.ExpectEnd()
			})
			if got := fmt.Sprintf("%v %v %s %s", a.HasPrompt, a.Received, o.Reason, o.Mark); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestOnlyALimitThatRejectsSaysWhenTheQuotaResets(t *testing.T) {
	for status, known := range map[string]bool{"rejected": true, "allowed_warning": false} {
		_, o := headlesstest.Play(t, New, backend.Request{}, func(a *headlesstest.Agent) {
			a.Print(opened, `{"type":"rate_limit_event","rate_limit_info":{"status":"`+status+`","resetsAt":1800000000}}`,
				`{"type":"result","is_error":true,"api_error_status":429}`)
		})
		if o.Reason != task.Quota || (o.ResetsAt.Unix() == 1800000000) != known {
			t.Errorf("%s: got %s and %s", status, o.Reason, o.ResetsAt)
		}
	}
}
