// Package agent is the demo's sub-agent: a script, and no model, that speaks the Agent Client Protocol.
// Of Coppice's packages it imports only runner/task.
package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"

	acp "github.com/coder/acp-go-sdk"
)

// steeringMethod is the extension by which a message joins a running turn.
const steeringMethod = "_session/steering"

type object = map[string]any

// An agent serves one turn, since Coppice starts a process for each.
type agent struct {
	conn      *acp.Connection
	inbox     inbox
	cancelled context.Context
	cancel    context.CancelFunc
}

// Serve works in the current folder, for the client on in and out, until in ends.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	a := &agent{}
	a.cancelled, a.cancel = context.WithCancel(ctx)
	defer a.cancel()
	input, feed := io.Pipe() // so that no request is handled before conn is set
	a.conn = acp.NewConnection(a.handle, out, input)
	_, err := io.Copy(feed, in)
	return err
}

func (a *agent) handle(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	switch method {
	case acp.AgentMethodInitialize:
		return object{
			"protocolVersion": acp.ProtocolVersionNumber, "agentCapabilities": object{"loadSession": true},
			"_meta": object{"steering": object{"supported": true}},
		}, nil
	case acp.AgentMethodSessionNew:
		return object{"sessionId": rand.Text()}, nil
	case acp.AgentMethodSessionLoad:
		return object{}, nil // it remembers nothing
	case acp.AgentMethodSessionCancel:
		a.cancel()
		return nil, nil
	case acp.AgentMethodSessionPrompt, steeringMethod:
		return a.takePrompt(method, params)
	}
	return nil, acp.NewMethodNotFound(method)
}

func (a *agent) takePrompt(method string, params json.RawMessage) (any, *acp.RequestError) {
	var request acp.PromptRequest
	if json.Unmarshal(params, &request) != nil || len(request.Prompt) == 0 || request.Prompt[0].Text == nil {
		return nil, acp.NewInvalidParams("expected a prompt of text")
	}
	text := request.Prompt[0].Text.Text
	if method == steeringMethod {
		if !a.inbox.add(text) {
			return nil, acp.NewInvalidParams("the turn has ended")
		}
		return object{"outcome": "injected"}, nil
	}
	t := &turn{conn: a.conn, session: request.SessionId, inbox: &a.inbox}
	err, reason := t.respond(a.cancelled, text), acp.StopReasonEndTurn
	if a.cancelled.Err() != nil {
		reason = acp.StopReasonCancelled
	} else if err != nil {
		return nil, acp.NewInternalError(err.Error())
	}
	return object{"stopReason": reason}, nil
}
