package codex

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/task"
)

// An outgoing is a JSON-RPC message to Codex. A request's id is its method, since only one of a kind is open.
type outgoing struct {
	ID     any       `json:"id,omitempty"`
	Method string    `json:"method,omitempty"`
	Params any       `json:"params,omitempty"`
	Result any       `json:"result,omitempty"`
	Error  *rpcError `json:"error,omitempty"`
}

func call(method string, params any) outgoing {
	return outgoing{ID: method, Method: method, Params: params}
}

// explanation is the id of a request that steers the turn with the reason for a refusal.
const explanation = "explanation"

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// An incoming is a reply, a notification or a request of Codex's.
type incoming struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params params          `json:"params"`
	Result reply           `json:"result"`
	Error  *rpcError       `json:"error"`
}

// A reply has the fields of all the replies that Coppice waits for.
type reply struct {
	Account struct {
		Type string `json:"type"`
	} `json:"account"`
	Thread struct {
		ID string `json:"id"`
	} `json:"thread"`
	Model    string `json:"model"`
	Provider string `json:"modelProvider"`
	Sandbox  struct {
		Type string `json:"type"`
	} `json:"sandbox"`
}

// A session takes one turn through the app server. Each reply leads to the next request.
type session struct {
	*headless.Turn
	codex
	config userConfig
	thread threadParams

	account, threadID, turnID string
	// prompted is set once the prompt is sent, and started once the turn has begun. Before that, a resumed thread
	// repeats old counts.
	prompted, started bool
	// outbox has the messages that Codex has not accepted. The first has been sent.
	outbox []backend.Message
	// replied says that the model has replied, and unanswered that a message has entered the conversation since.
	replied, unanswered bool
	// explained has what is to follow each reply to an explanation.
	explained []func()
	// counted is each thread's last total of tokens.
	counted map[string]int
	// changes holds the files of the patches under way, by item.
	changes map[string][]change
	// reconnects counts the errors since the model last answered.
	reconnects int
}

func (c codex) Start(_ context.Context, t *headless.Turn) (headless.Reader[incoming], error) {
	s := &session{Turn: t, codex: c, counted: map[string]int{}, changes: map[string][]change{}}
	var err error
	if s.config, err = c.readConfig(); err != nil {
		return nil, err
	}
	if s.thread, err = c.threadFor(t.Request, s.config); err != nil {
		return nil, err
	}
	t.Send(call("initialize", json.RawMessage(
		`{"clientInfo":{"name":"coppice","version":"1"},"capabilities":{"experimentalApi":true}}`)))
	return s, nil
}

func (s *session) Event(m incoming) {
	method := strings.Trim(string(m.ID), `"`)
	switch {
	case m.Method != "" && m.ID != nil:
		s.answer(m)
	case m.Method != "":
		s.notice(m.Method, m.Params)
	case method == "turn/steer":
		s.steered(m.Error == nil)
	case method == explanation:
		s.explained[0]()
		s.explained = s.explained[1:]
	case m.Error != nil:
		s.refused(method, m.Error.Message)
	default:
		s.next(method, m.Result)
	}
}

// next sends what follows the reply to method.
func (s *session) next(method string, r reply) {
	readAccount := call("account/read", struct{}{})
	switch method {
	case "initialize":
		// Unlike codex exec, the app server does not read this variable itself.
		if key := s.Variable(keyVariable); key != "" {
			s.Send(outgoing{Method: "initialized"},
				call("account/login/start", map[string]string{"type": "apiKey", "apiKey": key}))
		} else {
			s.Send(outgoing{Method: "initialized"}, readAccount)
		}
	case "account/login/start":
		s.Send(readAccount)
	case "account/read":
		s.account = r.Account.Type
		s.Send(call(s.thread.method(), s.thread))
	case s.thread.method():
		s.threadID = r.Thread.ID
		s.Open(r.Thread.ID, s.credential(s.config, r.Provider, s.account), "model="+r.Model)
		if s.Request.ReadOnly && r.Sandbox.Type != "readOnly" {
			s.Abort(task.SetupFailed, s.Name+" did not take the read-only sandbox; update it")
		} else if method != "thread/resume" || s.thread.ThreadID == r.Thread.ID {
			s.startTurn(s.Request.Message(advice(s.Request)+projectInstructions(s.Request)), promptID)
		}
	}
}

func (s *session) refused(method, why string) {
	switch unknown := strings.Contains(why, "no rollout found") || strings.Contains(why, "invalid session id"); {
	case method == "account/read":
		s.next(method, reply{}) // the turn will say what is wrong with the account
	case method == "turn/interrupt": // the turn has just ended
	case method == "thread/resume" && unknown, method == "thread/fork":
		s.Lose()
	default:
		s.Fail(backend.Diagnose(why), why)
		s.EndInput()
	}
}
