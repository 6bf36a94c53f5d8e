package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

// An acpAgent plays agy acp. It asks before every write and command, and takes a second prompt between two orders.
// As the variant "adapter" it takes those by _session/steering alone, and as "fleeting" it cannot load a session.
type acpAgent struct {
	conn *acp.Connection
	// busy is set during a prompt.
	busy atomic.Bool
	// forms says that the client takes elicitation/create.
	forms     atomic.Bool
	steers    chan steer
	cancelled chan struct{}
}

// A steer is a message that waits for the order under way to end.
type steer struct {
	text  string
	taken chan struct{}
}

func serveACP(o options) {
	o.runStartHooks()
	a := &acpAgent{steers: make(chan steer, 1000), cancelled: make(chan struct{})}
	input, feed := io.Pipe() // so that no request is handled before conn is set
	a.conn = acp.NewConnection(a.handle, os.Stdout, input)
	_, _ = io.Copy(feed, os.Stdin)
}

func (a *acpAgent) handle(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	var p acp.PromptRequest
	_ = json.Unmarshal(params, &p)
	s := session{acpAgent: a, id: cmp.Or(string(p.SessionId), rand.Text())}
	known := s.load(s.id)
	switch method {
	case acp.AgentMethodInitialize:
		a.forms.Store(strings.Contains(string(params), `"elicitation":{"form"`))
		return object{
			"protocolVersion": 1, "agentCapabilities": object{"loadSession": variant != "fleeting"},
			"_meta": object{"steering": object{"supported": variant == "adapter"}},
		}, nil
	case acp.AgentMethodSessionCancel:
		if !a.isCancelled() {
			close(a.cancelled)
		}
	case "_session/steering":
		a.steers <- steer{p.Prompt[0].Text.Text, make(chan struct{})}
		_ = os.WriteFile(geminiFile("injected"), nil, 0o600)
		return object{"outcome": "injected"}, nil
	case acp.AgentMethodSessionNew:
		s.save(s.id)
	case acp.AgentMethodSessionLoad:
		if !known {
			return nil, acp.NewInvalidParams("no such session")
		}
		s.update(ctx, acp.UpdateAgentMessageText("This is history."))
	case acp.AgentMethodSessionPrompt:
		return s.answer(ctx, p.Prompt[0].Text.Text), nil
	}
	return object{"sessionId": s.id, "configOptions": []object{{
		"type": "select", "id": "model", "name": "Model", "category": "model", "currentValue": "plain-1",
		"options": []object{{"value": "plain-1", "name": "Plain 1"}},
	}}}, nil
}

func (a *acpAgent) isCancelled() bool {
	select {
	case <-a.cancelled:
		return true
	default:
		return false
	}
}

type session struct {
	conversation
	*acpAgent
	id string
	// heard has the messages that it has taken.
	heard string
}

// answer returns the reply to a prompt. A cancel drops a second one that was not taken.
func (s *session) answer(ctx context.Context, prompt string) object {
	usage := object{"inputTokens": tokensPerReply, "outputTokens": 0, "totalTokens": tokensPerReply}
	done, cancelled := object{"stopReason": "end_turn", "usage": usage}, object{"stopReason": "cancelled"}
	if s.busy.CompareAndSwap(false, true) {
		defer s.busy.Store(false)
		logCall(prompt)
		if s.prompt(ctx, prompt); s.isCancelled() {
			return cancelled
		}
		return done
	}
	if variant == "adapter" || variant == "fleeting" {
		die(1, "a second prompt")
	}
	second := steer{prompt, make(chan struct{})}
	s.steers <- second
	for {
		select {
		case <-second.taken:
			return done
		case <-s.cancelled:
			return cancelled
		case <-time.After(time.Millisecond):
			if s.busy.CompareAndSwap(false, true) { // the first ended without it
				s.takeSteers()
				s.busy.Store(false)
			}
		}
	}
}

// takeSteers reads the messages that have come, and returns their orders.
func (s *session) takeSteers() (orders []string) {
	for len(s.steers) > 0 && !s.isCancelled() {
		next := <-s.steers
		logCall(next.text)
		s.heard += next.text
		orders = append(orders, ordersIn(next.text)...)
		close(next.taken)
	}
	return orders
}

func (s *session) update(ctx context.Context, update acp.SessionUpdate) {
	_ = s.conn.SendNotification(ctx, acp.ClientMethodSessionUpdate, object{"sessionId": s.id, "update": update})
}

// spokenFailures are sent as the agent's words. The turn then ends as if it had succeeded.
var spokenFailures = map[string]string{
	"quota":      "RESOURCE_EXHAUSTED (code 429): Try later.",
	"signed-out": "Authentication expired. Please log back in.",
}

func (s *session) prompt(ctx context.Context, prompt string) {
	orders, answer := s.takeOrders(prompt), "Done."
	s.save(s.id)
	for i := 0; i < len(orders) && !s.isCancelled(); i++ {
		allowed := true
		switch verb, rest, _ := strings.Cut(orders[i], " "); verb {
		case "choose":
			answer, allowed = s.choose(ctx, rest)
		case "until": // it works until a message has the word
			for !strings.Contains(s.heard, rest) && !s.isCancelled() {
				s.tool(ctx, object{"kind": "think"}, func() (string, error) { return shell("", "true"), nil })
				s.takeSteers()
			}
		case "form":
			answer = s.form(ctx, rest)
		case "say":
			answer = rest
		case "piece":
			s.update(ctx, acp.UpdateAgentMessageText(rest))
		case "quota", "signed-out":
			s.update(ctx, acp.UpdateAgentMessageText("\n⚠ "+spokenFailures[verb]))
			return
		case "run", "insist":
			call := object{"kind": "execute", "rawInput": object{"CommandLine": withNewlines(rest)}}
			allowed = s.tool(ctx, call, func() (string, error) { return shell("", withNewlines(rest)), nil })
		case "write":
			path, write := parseWrite(rest)
			allowed = s.tool(ctx, object{"kind": "edit", "locations": []object{{"path": path}}}, write)
		}
		if s.isCancelled() {
			return
		}
		orders = append(orders, s.takeSteers()...)
		if !allowed { // the turn ends there, with no text
			s.Unfinished = orders[i:]
			s.save(s.id)
			return
		}
	}
	s.update(ctx, acp.UpdateAgentMessageText(answer))
}

func (s *session) tool(ctx context.Context, call object, act func() (string, error)) (allowed bool) {
	id, status, output := rand.Text(), acp.ToolCallStatusFailed, ""
	call["toolCallId"] = id
	reply, err := acp.SendRequest[acp.RequestPermissionResponse](s.conn, ctx, acp.ClientMethodSessionRequestPermission,
		object{"sessionId": s.id, "toolCall": call, "options": []object{
			{"optionId": "once", "name": "Once", "kind": "allow_once"},
			{"optionId": "no", "name": "No", "kind": "reject_once"},
		}})
	if chosen := reply.Outcome.Selected; err == nil && chosen != nil && chosen.OptionId == "once" {
		ended := make(chan string, 1)
		go func() {
			output, _ := act()
			ended <- output
		}()
		select {
		case output = <-ended:
			status = acp.ToolCallStatusCompleted
		case <-s.cancelled:
		}
	}
	content := acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(output))})
	s.update(ctx, acp.UpdateToolCall(acp.ToolCallId(id), acp.WithUpdateStatus(status), content))
	return status == acp.ToolCallStatusCompleted
}

// choose asks a question as agy does, in a request for permission whose options all allow.
func (s *session) choose(ctx context.Context, question string) (answer string, answered bool) {
	reply, err := acp.SendRequest[acp.RequestPermissionResponse](s.conn, ctx, acp.ClientMethodSessionRequestPermission,
		object{
			"sessionId": s.id, "toolCall": object{"toolCallId": "interaction_" + rand.Text(), "title": question},
			"options": []object{
				{"optionId": "1", "name": "Red", "kind": "allow_once"}, {"optionId": "2", "name": "Blue", "kind": "allow_once"},
			},
		})
	if err != nil || reply.Outcome.Selected == nil {
		return "", false
	}
	return "Choice " + string(reply.Outcome.Selected.OptionId), true
}

// form asks for the fields of a schema, and returns the reply as it came.
func (s *session) form(ctx context.Context, fields string) string {
	if !s.forms.Load() {
		return "No forms."
	}
	reply, _ := acp.SendRequest[json.RawMessage](s.conn, ctx, acp.ClientMethodElicitationCreate, object{
		"sessionId": s.id, "mode": "form", "message": "Tell me.",
		"requestedSchema": object{"type": "object", "properties": json.RawMessage(fields)},
	})
	return string(reply)
}
