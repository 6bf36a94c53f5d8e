package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	acp "github.com/coder/acp-go-sdk"
)

// An acpAgent plays agy acp. It asks before every write and command.
type acpAgent struct {
	conn *acp.Connection
	dir  string
}

func serveACP() {
	a := &acpAgent{}
	a.dir, _ = os.Getwd()
	input, feed := io.Pipe()
	a.conn = acp.NewConnection(a.handle, os.Stdout, input)
	_, _ = io.Copy(feed, os.Stdin)
}

func (a *acpAgent) handle(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	var p struct {
		Session string `json:"sessionId"`
		Prompt  []struct {
			Text string `json:"text"`
		} `json:"prompt"`
	}
	_ = json.Unmarshal(params, &p)
	options := []object{{
		"type": "select", "id": "model", "name": "Model", "category": "model", "currentValue": "plain-1",
		"options": []object{{"value": "plain-1", "name": "Plain 1"}},
	}}
	switch method {
	case acp.AgentMethodInitialize:
		return object{"protocolVersion": 1, "agentCapabilities": object{"loadSession": true}}, nil
	case acp.AgentMethodSessionNew:
		p.Session = rand.Text()
		_ = os.WriteFile(ownFile("session-"+p.Session), nil, 0o600)
	case acp.AgentMethodSessionLoad:
		if _, err := os.Stat(ownFile("session-" + p.Session)); err != nil {
			return nil, acp.NewInvalidParams("no such session")
		}
		a.update(ctx, p.Session, acp.UpdateAgentMessageText("This is history."))
	case acp.AgentMethodSessionPrompt:
		logCall(p.Prompt[0].Text)
		return a.prompt(ctx, p.Session, ordersIn(p.Prompt[0].Text))
	}
	return object{"sessionId": p.Session, "configOptions": options}, nil
}

func (a *acpAgent) update(ctx context.Context, session string, u acp.SessionUpdate) {
	_ = a.conn.SendNotification(ctx, acp.ClientMethodSessionUpdate, acp.SessionNotification{SessionId: acp.SessionId(session), Update: u})
}

func (a *acpAgent) prompt(ctx context.Context, session string, orders []string) (any, *acp.RequestError) {
	answer := "Done."
	for _, order := range orders {
		switch verb, rest, _ := strings.Cut(order, " "); verb {
		case "say":
			answer = rest
		case "quota":
			return nil, acp.NewInternalError("RESOURCE_EXHAUSTED")
		case "signed-out":
			return nil, acp.NewAuthRequired(nil)
		case "run":
			a.tool(ctx, session, object{"kind": "execute", "rawInput": object{"command": rest}}, func() { _, _ = shell(rest) })
		case "write":
			name, content, _ := strings.Cut(rest, " ")
			path := filepath.Join(a.dir, name)
			a.tool(ctx, session, object{"kind": "edit", "locations": []object{{"path": path}}}, func() { _ = os.WriteFile(path, []byte(content+"\n"), 0o644) })
		}
	}
	a.update(ctx, session, acp.UpdateAgentMessageText(answer))
	return object{"stopReason": "end_turn", "usage": object{"inputTokens": tokensPerReply, "outputTokens": 0, "totalTokens": tokensPerReply}}, nil
}

func (a *acpAgent) tool(ctx context.Context, session string, call object, act func()) {
	id, status := rand.Text(), acp.ToolCallStatusFailed
	call["toolCallId"] = id
	reply, err := acp.SendRequest[acp.RequestPermissionResponse](a.conn, ctx, acp.ClientMethodSessionRequestPermission, object{
		"sessionId": session, "toolCall": call, "options": []object{
			{"optionId": "always", "name": "Always", "kind": "allow_always"},
			{"optionId": "once", "name": "Once", "kind": "allow_once"},
			{"optionId": "no", "name": "No", "kind": "reject_once"},
		},
	})
	if chosen := reply.Outcome.Selected; err == nil && chosen != nil && chosen.OptionId == "once" {
		status = acp.ToolCallStatusCompleted
		act()
	}
	a.update(ctx, session, acp.UpdateToolCall(acp.ToolCallId(id), acp.WithUpdateStatus(status)))
}
