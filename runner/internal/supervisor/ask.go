package supervisor

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/notify"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// asking is what an agent has asked while it works on one prompt. It needs the host's lock.
type asking struct {
	// waiting has the channel for each open request's answer. A request that is closed gets one with no decision.
	waiting map[string]chan state.Request
	// refused has the actions that Ask turned down, by target.
	refused map[string]refusal
	// atStops says that the agent cannot ask, so the host asks for it once its run has stopped. allowed then has a
	// grant for each answer so far, since a resumed run knows only the rules that it is given.
	atStops bool
	allowed []task.Grant
}

func newAsking(atStops bool) asking {
	return asking{waiting: map[string]chan state.Request{}, refused: map[string]refusal{}, atStops: atStops}
}

// blocked reports whether a step was refused without anyone being asked.
func (a *asking) blocked(step backend.StepStart, end backend.StepEnd) bool {
	if !end.Refused {
		return false
	}
	by := backend.DeniedBy(end.Output)
	return by == task.ByRule || by == task.ByHook || !a.atStops && !a.refused[step.Target].answered
}

// A refusal is what a model was told of an action, and whether someone decided that.
type refusal struct {
	text     string
	answered bool
}

func (h *host) Ask(ctx context.Context, a backend.Asking) backend.Answer {
	if a.Action.Action == "" {
		return h.askQuestion(ctx, a)
	}
	request, grantable := h.grantor().requestFor(a)
	switch {
	case !grantable:
	case h.isGranted(h.task(), request):
		request.Decision = task.Allow
	default:
		request = h.await(ctx, request)
	}
	if _, allowed := request.Granted(); allowed {
		return backend.Answer{Allow: true}
	}
	return backend.Answer{Text: h.refuse(a.Action, request), Explained: request.Text != ""}
}

func (h *host) askQuestion(ctx context.Context, a backend.Asking) backend.Answer {
	switch request := h.await(ctx, questionFor(a)); request.Decision {
	case task.Allow:
		return backend.Answer{Allow: true, Text: request.Text}
	case task.Deny:
		return backend.Answer{Text: "The user will not answer this. Decide for yourself, and say in your answer " +
			"what you assumed." + reason(request)}
	}
	return backend.Answer{Text: backend.NoAnswer}
}

// refuse notes that an action was turned down, and returns what the model is told.
func (h *host) refuse(d task.DeniedAction, request state.Request) string {
	r := refusal{text: backend.Refusal, answered: request.Decision == task.Deny}
	if r.answered {
		r.text = "The user denied this. Carry on without it, and say in your answer what you could not do." + reason(request)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.asking.refused[d.Target] = r
	return r.text
}

func reason(request state.Request) string {
	if request.Text == "" {
		return ""
	}
	return " Their reason: " + request.Text
}

// isGranted reports whether an earlier answer holds for a request too.
func (h *host) isGranted(t *state.Task, request state.Request) bool {
	return request.Kind != task.RequestQuestion && withAnswers(h.store.Config, t, h.policy).Covers(request.Once)
}

// await opens a request, and returns it with its answer. It has no decision if nobody was asked, or ctx ended first.
func (h *host) await(ctx context.Context, request state.Request) state.Request {
	if !asks(h.turn()) || ctx.Err() != nil {
		return request
	}
	id, answer := h.openRequest(request)
	for {
		select {
		case answered := <-answer:
			return answered
		case <-h.signals.answer:
			h.takeAnswers()
		case <-ctx.Done():
			h.closeRequests(id)
			return request
		}
	}
}

func (h *host) openRequest(request state.Request) (id string, answer chan state.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	answer = make(chan state.Request, 1)
	// This is tried only once: a request that was saved later would have nobody waiting for it.
	h.updating.Lock()
	err := h.space.Update(func(t *state.Task) error {
		if t.Turn().Phase != state.Running {
			return state.ErrIllegal
		}
		request.ID = t.Approvals.Open(request)
		h.log.Asked(request.AgentRequest)
		if !t.Turn().Supervised() {
			return nil
		}
		if err := notify.PostRequest(h.store, t, request.AgentRequest); err != nil {
			slog.Error("cannot queue a webhook", "task", t.ID, "error", err)
		}
		return nil
	})
	h.updating.Unlock()
	if err != nil {
		h.warn("the agent was refused without anyone being asked, because its request could not be saved: " + err.Error())
		answer <- request
		return "", answer
	}
	notify.StartSender(h.store)
	h.asking.waiting[request.ID] = answer
	h.clock.pause()
	wakeUp(h.signals.answer) // an always may have come since this was judged
	return request.ID, answer
}

// takeAnswers hands each answer in the record to whoever waits for it.
func (h *host) takeAnswers() {
	h.mu.Lock()
	defer h.mu.Unlock()
	var requests []state.Request
	h.note(func(t *state.Task) error {
		for i, r := range t.Approvals.Requests {
			if r.Decision == "" && h.isGranted(t, r) {
				t.Approvals.Requests[i].Decision = task.Allow
			}
		}
		requests = slices.Clone(t.Approvals.Requests)
		return nil
	})
	for _, r := range requests {
		if r.Decision == "" || h.asking.waiting[r.ID] == nil {
			continue
		}
		h.log.Answered(r.ID, r.Decision, r.Text)
		h.note(func(t *state.Task) error {
			t.Approvals.Close(r.ID)
			return nil
		})
		h.release(r)
	}
}

// closeRequests closes requests that the agent no longer waits for; with no id, all of them.
func (h *host) closeRequests(ids ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(ids) == 0 {
		ids = slices.Collect(maps.Keys(h.asking.waiting))
	}
	if ids = slices.DeleteFunc(ids, func(id string) bool { return h.asking.waiting[id] == nil }); len(ids) == 0 {
		return
	}
	h.note(func(t *state.Task) error {
		h.logClosed(t, t.Approvals.Close(ids...))
		return nil
	})
	for _, id := range ids {
		h.release(state.Request{AgentRequest: task.AgentRequest{ID: id}})
	}
}

// release ends the wait for a request. It needs the host's lock.
func (h *host) release(r state.Request) {
	h.asking.waiting[r.ID] <- r
	delete(h.asking.waiting, r.ID)
	h.clock.resume()
	h.attention.stall.Reset(h.store.Config.StallAfter())
}

// giveUpRequests closes the requests of a turn that ends. Any are left only if its supervisor died.
func (r *run) giveUpRequests(t *state.Task) {
	r.logClosed(t, t.Approvals.Requests)
	t.Approvals.Requests = nil
}

func (r *run) logClosed(t *state.Task, closed []state.Request) {
	for _, request := range closed {
		if r.log.Closed(request.ID, request.Decision, request.Text); request.Decision != "" {
			t.Turn().Warn("the agent stopped waiting before it was given the answer to " + request.ID)
		}
	}
}
