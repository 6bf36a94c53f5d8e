package supervisor

import (
	"context"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
)

const (
	// mostRepeats is how often in a row an agent may stop at something that it was refused
	// before, with nothing done in between.
	mostRepeats = 2
	// mostStops bounds an agent that does a little between its repeats.
	mostStops = 30
)

// refusals are those at which an agent has ended its turn, while it works on one prompt.
type refusals struct {
	at      []task.DeniedAction
	repeats int
	// stepsDone is how many steps had run at the last stop.
	stepsDone int
}

func (h *host) CarryOn(d task.DeniedAction) (prompt string, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &h.refusals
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
	what := strings.TrimSpace(d.DisplayName + " " + d.Target)
	return "Your turn was cut short, because this was refused and did not run: " + what + "\n" + backend.Refusal, true
}

// runPastRefusals runs the agent, and resumes its conversation each time that it stops at a
// refusal. The briefing goes with the prompt again, and says what is allowed.
func (h *host) runPastRefusals(ctx context.Context, agent backend.Backend, request backend.Request) (all backend.Outcome) {
	h.refusals = refusals{}
	for {
		// The agent may have changed these in its last run.
		request.RepoConfig = h.space.AgentFiles()
		all = agent.Run(ctx, request, h).After(all)
		h.closeRequests()
		if all.StoppedAt == nil || h.task().ConversationID == "" || ctx.Err() != nil {
			return all
		}
		prompt, ok := h.CarryOn(*all.StoppedAt)
		if !ok {
			return all
		}
		request.ConversationID, request.Prompt, request.Earlier = h.task().ConversationID, prompt, nil
	}
}
