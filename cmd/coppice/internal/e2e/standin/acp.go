package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"strings"

	acp "github.com/coder/acp-go-sdk"
)

// An acpAgent plays agy acp. It asks before every write and command.
type acpAgent struct{ conn *acp.Connection }

func serveACP(o options) {
	o.runStartHooks()
	a := &acpAgent{}
	input, feed := io.Pipe() // so that no request is handled before conn is set
	a.conn = acp.NewConnection(a.handle, os.Stdout, input)
	_, _ = io.Copy(feed, os.Stdin)
}

func (a *acpAgent) handle(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	var p acp.PromptRequest
	_ = json.Unmarshal(params, &p)
	s := session{conn: a.conn, id: cmp.Or(string(p.SessionId), rand.Text())}
	known := s.load(s.id)
	switch method {
	case acp.AgentMethodInitialize:
		return object{"protocolVersion": 1, "agentCapabilities": object{"loadSession": true}}, nil
	case acp.AgentMethodSessionNew:
		s.save(s.id)
	case acp.AgentMethodSessionLoad:
		if !known {
			return nil, acp.NewInvalidParams("no such session")
		}
		s.update(ctx, acp.UpdateAgentMessageText("This is history."))
	case acp.AgentMethodSessionPrompt:
		logCall(p.Prompt[0].Text.Text)
		s.prompt(ctx, p.Prompt[0].Text.Text)
		usage := object{"inputTokens": tokensPerReply, "outputTokens": 0, "totalTokens": tokensPerReply}
		return object{"stopReason": "end_turn", "usage": usage}, nil
	}
	return object{"sessionId": s.id, "configOptions": []object{{
		"type": "select", "id": "model", "name": "Model", "category": "model", "currentValue": "plain-1",
		"options": []object{{"value": "plain-1", "name": "Plain 1"}},
	}}}, nil
}

type session struct {
	conversation
	conn *acp.Connection
	id   string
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
	for i, order := range orders {
		allowed := true
		switch verb, rest, _ := strings.Cut(order, " "); verb {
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
		output, _ = act()
		status = acp.ToolCallStatusCompleted
	}
	content := acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(output))})
	s.update(ctx, acp.UpdateToolCall(acp.ToolCallId(id), acp.WithUpdateStatus(status), content))
	return status == acp.ToolCallStatusCompleted
}
