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

func serveACP(o options) {
	o.runStartHooks()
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
		return a.prompt(ctx, p.Session, p.Prompt[0].Text)
	}
	return object{"sessionId": p.Session, "configOptions": options}, nil
}

func (a *acpAgent) update(ctx context.Context, session string, u acp.SessionUpdate) {
	_ = a.conn.SendNotification(ctx, acp.ClientMethodSessionUpdate, acp.SessionNotification{SessionId: acp.SessionId(session), Update: u})
}

func (a *acpAgent) prompt(ctx context.Context, session, prompt string) (any, *acp.RequestError) {
	memory, orders := ownFile("session-"+session), ordersIn(prompt)
	if owed, _ := os.ReadFile(memory); orders == nil {
		orders = resume(ordersIn(string(owed)), prompt)
	}
	_ = os.WriteFile(memory, nil, 0o600)
	done := object{"stopReason": "end_turn", "usage": object{"inputTokens": tokensPerReply, "outputTokens": 0, "totalTokens": tokensPerReply}}
	answer := "Done."
	for i, order := range orders {
		allowed := true
		switch verb, rest, _ := strings.Cut(order, " "); verb {
		case "say":
			answer = rest
		case "piece":
			a.update(ctx, session, acp.UpdateAgentMessageText(rest))
		case "quota", "signed-out":
			// Failures come as words, and the turn ends as any other.
			words := map[string]string{"quota": "RESOURCE_EXHAUSTED (code 429): Try later.", "signed-out": "Authentication expired. Please log back in."}
			a.update(ctx, session, acp.UpdateAgentMessageText("\n⚠ "+words[verb]))
			return done, nil
		case "run", "insist":
			rest = withBreaks(rest)
			allowed = a.tool(ctx, session, object{"kind": "execute", "rawInput": object{"CommandLine": rest}}, func() string {
				output, _ := shell(a.dir, rest)
				return output
			})
		case "write":
			name, content, _ := strings.Cut(rest, " ")
			path := filepath.Join(a.dir, name)
			allowed = a.tool(ctx, session, object{"kind": "edit", "locations": []object{{"path": path}}}, func() string {
				_ = os.WriteFile(path, []byte(content+"\n"), 0o644)
				return ""
			})
		}
		if !allowed { // the turn ends there, with no text
			_ = os.WriteFile(memory, []byte("@"+strings.Join(orders[i:], "\n@")), 0o600)
			return done, nil
		}
	}
	a.update(ctx, session, acp.UpdateAgentMessageText(answer))
	return done, nil
}

func (a *acpAgent) tool(ctx context.Context, session string, call object, act func() string) (allowed bool) {
	id, status, output := rand.Text(), acp.ToolCallStatusFailed, ""
	call["toolCallId"] = id
	reply, err := acp.SendRequest[acp.RequestPermissionResponse](a.conn, ctx, acp.ClientMethodSessionRequestPermission, object{
		"sessionId": session, "toolCall": call, "options": []object{
			{"optionId": "once", "name": "Once", "kind": "allow_once"},
			{"optionId": "no", "name": "No", "kind": "reject_once"},
		},
	})
	if chosen := reply.Outcome.Selected; err == nil && chosen != nil && chosen.OptionId == "once" {
		status, output = acp.ToolCallStatusCompleted, act()
	}
	content := acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(output))})
	a.update(ctx, session, acp.UpdateToolCall(acp.ToolCallId(id), acp.WithUpdateStatus(status), content))
	return status == acp.ToolCallStatusCompleted
}
