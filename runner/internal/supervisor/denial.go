package supervisor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const (
	// mostRepeats is how often in a row an agent may stop at something that it was refused
	// before, with nothing done in between.
	mostRepeats = 2
	// mostStops bounds an agent that does a little between its repeats.
	mostStops = 30
)

// refusalStops are the refusals at which an agent has ended its run, while it works on one prompt.
type refusalStops struct {
	at      []task.DeniedAction
	repeats int
	// stepsDone is how many steps had run at the last stop.
	stepsDone int
}

func (h *host) CarryOn(d task.DeniedAction) (prompt string, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &h.stops
	if h.steps.done == s.stepsDone && slices.ContainsFunc(s.at, d.Same) {
		s.repeats++
	} else {
		s.repeats = 0
	}
	s.at, s.stepsDone = append(s.at, d), h.steps.done
	if s.repeats >= mostRepeats || len(s.at) > mostStops {
		return "", false
	}
	h.log.Agent(backend.Note{Text: "the agent stopped at a refusal, and is told to carry on"})
	what := strings.TrimSpace(d.DisplayName + " " + backend.Clipped(d).Target)
	return "Your turn was cut short, because this was refused and did not run: " + what + "\n" +
		cmp.Or(h.asking.refused[d.Target].text, backend.Refusal), true
}

// runPastRefusals runs the agent, and resumes its conversation each time that it stops at a refusal or a
// question. The briefing goes with the prompt again, and says what is allowed.
func (h *host) runPastRefusals(ctx context.Context, agent backend.Backend, request backend.Request) (all backend.Outcome) {
	stopper, _ := agent.(backend.Stopper)
	h.mu.Lock()
	h.stops, h.asking = refusalStops{}, newAsking(request.Ask && stopper != nil)
	h.mu.Unlock()
	for {
		// The agent may have changed these in its last run.
		request.RepoConfig = h.space.AgentFiles()
		request.Grants = h.grants()
		all = agent.Run(ctx, request, h).After(all)
		h.closeRequests()
		if h.task().ConversationID == "" || ctx.Err() != nil {
			return all
		}
		prompt, ok := h.nextPrompt(ctx, stopper, request, &all)
		if !ok || ctx.Err() != nil {
			return all
		}
		request.ConversationID, request.Prompt, request.Earlier, request.Fork = h.task().ConversationID, prompt, nil, nil
	}
}

// nextPrompt returns what resumes an agent whose run has ended, unless its turn is over. stopper may be nil.
func (h *host) nextPrompt(
	ctx context.Context, stopper backend.Stopper, request backend.Request, o *backend.Outcome,
) (prompt string, ok bool) {
	asksNow := request.Ask && stopper != nil
	if o.StoppedAt == nil {
		if !asksNow || stopper.Question(*o) == "" {
			return "", false
		}
		answer := h.Ask(ctx, backend.Asking{Question: stopper.Question(*o)})
		o.Reason = task.Cancelled // unless it runs again
		if answer.Allow {
			return "The user answers your question:\n" + answer.Text, true
		}
		return answer.Text, true
	}
	d := *o.StoppedAt
	if !asksNow || !h.allowsStop(ctx, stopper, request, d) {
		if ctx.Err() != nil {
			return "", false
		}
		return h.CarryOn(d)
	}
	o.Denied = slices.DeleteFunc(o.Denied, backend.Clipped(d).Same)
	return "Your turn was cut short, because this needed approval and did not run. The user has now allowed it, so " +
		"do it exactly as before, and carry on with the task: " + d.DisplayName + " " + d.Target, true
}

// allowsStop asks about the action that an agent stopped at, unless that has been settled. If it is allowed, the
// next run has a grant for it.
func (h *host) allowsStop(ctx context.Context, agent backend.Stopper, ran backend.Request, d task.DeniedAction) bool {
	asking := backend.Asking{Action: d}
	if also := agent.AlsoGrants(d); len(also) > 0 {
		asking.Note = "the agent ignores variables and wrappers before a command, so this also allows: " +
			strings.Join(also, "; ")
	}
	request, _ := h.grantor().requestFor(asking)
	h.mu.Lock()
	_, settled := h.asking.refused[d.Target]
	h.mu.Unlock()
	allowed := false
	switch {
	case settled, !agent.CanGrant(ctx, ran, d):
	case slices.Contains(ran.Granted(request.Kind), request.Once.Target):
		h.warn("the agent's own rules refused this, though it had been allowed: " + text.Line(d.Target, 200))
	default:
		allowed = h.Ask(ctx, asking).Allow
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if allowed {
		h.asking.allowed = append(h.asking.allowed, request.Once)
	} else if !h.asking.refused[d.Target].answered && ctx.Err() == nil {
		h.attention.raise(task.AttentionBlocked, "it was denied: "+d.DisplayName+" "+d.Target)
	}
	return allowed
}

// grants returns what answers have allowed for the agent's next run.
func (h *host) grants() []task.Grant {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append(withAnswers(h.store.Config, h.task(), h.policy).Grants, h.asking.allowed...)
}
