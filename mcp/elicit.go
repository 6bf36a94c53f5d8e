package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// maxRounds stays under the 10 input_required results after which clients give up on a call.
const maxRounds = 8

var errBadState = errors.New("this call carries on from another, but its requestState is not one that was given out; " +
	"the tasks go on, and list_tasks finds them")

// A wait is a blocked call, which puts its agents' requests to the user if the client has elicitation.
//
// Up to protocol 2025-11-25 the server sends the form during the call. mcp-go can do that for an input_required
// result, but then the call outlasts wait_ms, and fails if the client does. From 2026-07-28 the form is the call's
// result, and the client calls again with the answer and the wait's exported fields.
type wait struct {
	runner *runner.Runner

	Until time.Time `json:"until,omitzero"`
	// The call waits for what it started, or else for tasks or a batch.
	Started  runner.Started `json:"started,omitzero"`
	TaskIDs  []string       `json:"task_ids,omitempty"`
	BatchID  string         `json:"batch_id,omitempty"`
	Repeated bool           `json:"repeated,omitempty"`
	// Form is the last that was shown, of so many Rounds.
	Form   *form `json:"form,omitempty"`
	Rounds int   `json:"rounds"`
}

// newWait begins a wait, or takes up the one that the client hands back.
func newWait(ctx context.Context, r *runner.Runner, waitMS *int) (*wait, error) {
	w := &wait{runner: r}
	if params := paramsOf(ctx); params.RequestState != "" || len(params.InputResponses) > 0 {
		if json.Unmarshal([]byte(params.RequestState), w) != nil || w.Form == nil {
			return nil, errBadState
		}
	} else if waitMS != nil {
		w.Until = time.Now().Add(time.Duration(*waitMS) * time.Millisecond)
	}
	return w, nil
}

// remaining returns what is left of wait_ms.
func (w *wait) remaining() *int {
	if w.Until.IsZero() {
		return nil
	}
	return new(int(max(0, (time.Until(w.Until)+time.Millisecond-1)/time.Millisecond)))
}

// run calls block until its reply has no request to put to the user. After one that stays open it asks no more.
func (w *wait) run(ctx context.Context, block func() (any, error)) (any, error) {
	var unanswered string
	if w.Form != nil {
		unanswered = w.pass(ctx, server.ElicitationResponse(paramsOf(ctx).InputResponses, formKey))
	}
	for {
		reply, err := block()
		if err != nil {
			return nil, err
		}
		next := firstForm(ctx, reply)
		if next == nil || unanswered != "" || !w.mayAsk(ctx) {
			return w.withWarnings(reply, unanswered), nil
		}
		w.Form = next
		if server.IsModernRequest(ctx) {
			w.Rounds++
			clientOf(ctx).noteAsked(ctx, next) // the client may never come back with an answer
			return server.NewInputRequestBuilder(string(text.JSON(w))).Elicit(formKey, next.params()).ToolResult(), nil
		}
		unanswered = w.ask(ctx)
	}
}

func (w *wait) withWarnings(reply any, unanswered string) any {
	if w.Repeated {
		addWarning(reply, repeatedWarning)
	}
	for _, f := range formsOf(reply) {
		if unanswered != "" && f.TaskID == w.Form.TaskID && f.RequestID == w.Form.RequestID {
			addWarning(reply, f.RequestID+" of "+f.TaskID+" was put to the user, but "+unanswered)
		}
	}
	return reply
}

func (w *wait) mayAsk(ctx context.Context) bool {
	var declared *mcp.ElicitationCapability
	if info := server.RequestProtocolInfoFromContext(ctx); server.IsModernRequest(ctx) {
		if info.ClientCapabilities != nil {
			declared = info.ClientCapabilities.Elicitation
		}
	} else if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok {
		declared = session.GetClientCapabilities().Elicitation
	}
	hasForms := declared != nil && (declared.Form != nil || declared.URL == nil)
	c := connectionOf(ctx)
	return hasForms && ctx.Err() == nil && (c == nil || c.up.Err() == nil) && w.Rounds < maxRounds &&
		(w.Until.IsZero() || time.Now().Before(w.Until))
}

// ask shows the form until it is answered here or elsewhere, or the call must end. Like pass, it returns why the
// request is still open, if it is.
func (w *wait) ask(ctx context.Context) (unanswered string) {
	shown, withdraw := context.WithCancel(ctx)
	defer withdraw()
	c := connectionOf(ctx)
	if c != nil {
		defer context.AfterFunc(c.up, withdraw)()
	}
	closed := make(chan bool, 1)
	go func() {
		open, err := w.runner.AwaitAnswer(shown, w.Form.TaskID, w.Form.RequestID, w.Until)
		closed <- err == nil && open == nil
		withdraw()
	}()
	request := mcp.ElicitationRequest{Params: w.Form.params()}
	response, err := server.ServerFromContext(ctx).RequestElicitation(shown, request)
	withdrawn := err != nil && shown.Err() != nil
	withdraw()
	if answered := <-closed; withdrawn {
		c.withdrawForm(ctx)
		if answered {
			return ""
		}
		return "there was no answer in time"
	}
	return w.pass(ctx, response)
}

// pass gives the agent the user's response, which is nil if the client failed. It returns why the request is
// still open, if it is.
func (w *wait) pass(ctx context.Context, response *mcp.ElicitationResult) (unanswered string) {
	f := *w.Form
	open := func() (*task.AgentRequest, error) {
		return w.runner.AwaitAnswer(ctx, f.TaskID, f.RequestID, time.Now())
	}
	request, err := open()
	if err != nil {
		return wordProblem(err)
	} else if request == nil {
		return ""
	}
	f.request = *request
	clientOf(ctx).noteAsked(ctx, &f)
	answer, err := f.answer(response, time.Since(f.Shown))
	if err != nil {
		return err.Error()
	}
	_, refusal := w.runner.Answer(ctx, answer)
	if refusal == nil {
		return ""
	}
	if request, err := open(); err == nil && request == nil {
		return "" // somebody else was first
	}
	return "the answer was refused: " + wordProblem(refusal)
}

// firstForm returns the first of a reply's requests that this client has not been asked.
func firstForm(ctx context.Context, reply any) *form {
	for _, f := range formsOf(reply) {
		if !clientOf(ctx).wasAsked(ctx, f) {
			return f
		}
	}
	return nil
}
