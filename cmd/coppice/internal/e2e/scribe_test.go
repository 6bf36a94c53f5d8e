//go:build unix

package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"sync"

	acp "github.com/coder/acp-go-sdk"
)

// scribeArgument makes the test program an ACP agent that can be steered. It asks to run two commands in each
// turn, and writes to ~/scribe each message and decision that its model would see.
const scribeArgument = "scribe"

var messageWord = regexp.MustCompile(`note-\d+-\d+`)

type scribe struct {
	conn *acp.Connection
	log  *os.File

	mu sync.Mutex
	// inCall says that a tool call is open, and unread has the messages for the model's next request.
	inCall, cancelled bool
	unread            []byte
}

func runScribe() {
	log, err := os.OpenFile(os.Getenv("HOME")+"/scribe", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		panic(err)
	}
	s := &scribe{log: log}
	input, feed := io.Pipe() // so that no request is handled before conn is set
	s.conn = acp.NewConnection(s.handle, os.Stdout, input)
	_, _ = io.Copy(feed, os.Stdin)
}

func (s *scribe) handle(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	if method == acp.AgentMethodSessionPrompt {
		return args{"stopReason": s.takeTurn(params)}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch method {
	case acp.AgentMethodInitialize:
		return args{
			"protocolVersion": 1, "agentCapabilities": args{"loadSession": true},
			"_meta": args{"steering": args{"supported": true}},
		}, nil
	case acp.AgentMethodSessionCancel:
		s.cancelled = true
	case "_session/steering":
		if !s.inCall || s.cancelled {
			return nil, acp.NewInvalidParams("no turn takes it")
		}
		s.unread = append(s.unread, params...)
		return args{"outcome": "injected"}, nil
	}
	return args{"sessionId": "only"}, nil
}

func (s *scribe) update(update acp.SessionUpdate) {
	_ = s.conn.SendNotification(context.Background(), acp.ClientMethodSessionUpdate, args{"sessionId": "only", "update": update})
}

func (s *scribe) takeTurn(prompt []byte) acp.StopReason {
	s.unread = prompt
	for calls := 0; s.askModel(calls < 2); calls++ {
		if calls == 2 {
			return acp.StopReasonEndTurn
		}
		s.runCommand()
	}
	return acp.StopReasonCancelled
}

// askModel gives the model what is unread, unless the turn was cancelled.
func (s *scribe) askModel(thenCall bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inCall = thenCall; s.cancelled {
		return false
	}
	for _, word := range messageWord.FindAll(s.unread, -1) {
		_, _ = fmt.Fprintf(s.log, "%s\n", word)
	}
	s.unread = nil
	s.update(acp.UpdateAgentMessageText("Noted."))
	return true
}

func (s *scribe) runCommand() {
	id := rand.Text()
	reply, _ := acp.SendRequest[acp.RequestPermissionResponse](s.conn, context.Background(), acp.ClientMethodSessionRequestPermission, args{
		"sessionId": "only", "toolCall": args{"toolCallId": id, "kind": "execute", "rawInput": args{"command": "job-" + id}},
		"options": []args{
			{"optionId": "allow", "name": "Yes", "kind": "allow_once"}, {"optionId": "deny", "name": "No", "kind": "reject_once"},
		},
	})
	if chosen := reply.Outcome.Selected; chosen != nil {
		_, _ = fmt.Fprintf(s.log, "job-%s %s\n", id, chosen.OptionId)
	}
	s.update(acp.UpdateToolCall(acp.ToolCallId(id), acp.WithUpdateStatus(acp.ToolCallStatusCompleted)))
}
