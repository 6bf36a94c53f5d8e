package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/propose"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// runAndVerify runs the agent and then the task's check, and hands each failure back to the
// agent for as long as retries are left.
func (h *host) runAndVerify(ctx context.Context, agent backend.Backend, request backend.Request) backend.Outcome {
	var outcome backend.Outcome
	h.activity.began = cmp.Or(h.activity.began, time.Now())
	for ; ; h.retried++ {
		outcome = h.runPastRefusals(ctx, agent, request).After(outcome)
		if outcome.Reason == task.Completed {
			h.Emit(backend.Received{})
		}
		if request.Check == "" || outcome.Reason != task.Completed {
			return outcome
		}
		var err error
		if h.verify, err = h.check(ctx, request.Check); err != nil {
			outcome.Reason, outcome.Error = task.VerifyFailed, "the check could not run: "+err.Error()
			return outcome
		}
		if h.verify.Passed {
			return outcome
		}
		outcome.Reason, outcome.Error = task.VerifyFailed, "the check failed: "+text.Line(request.Check, 200)
		if h.retried == *cmp.Or(h.turn().Settings.VerifyRetries, new(0)) {
			return outcome
		}
		h.note((*state.Task).Run)
		feedback := fmt.Sprintf("This check failed after your work:\n\n%s\n\nIts output ends:\n\n%s\nMend the cause.",
			request.Check, h.verify.OutputTail)
		if h.turn().Exec == "" {
			request.ConversationID = h.task().ConversationID
		}
		if request.ConversationID != "" {
			request.Prompt, request.Earlier, request.Fork = feedback, nil, nil
		} else {
			request.Prompt += "\n\n" + feedback
		}
	}
}

// check runs the task's check.
func (h *host) check(ctx context.Context, command string) (*task.Verify, error) {
	h.note((*state.Task).Verify)
	// A check has its own time limit, and does not count as a stall.
	h.attention.stall.Stop()
	defer h.attention.stall.Reset(h.store.Config.StallAfter())
	start := time.Now()
	ran, err := h.space.Verify(ctx, command)
	h.activity.periods = append(h.activity.periods, period{start: start, end: time.Now()})
	return ran, err
}

// checkLacksSetup reports whether the turn's check seems to have failed because nothing set its worktree up.
func (r *run) checkLacksSetup(ctx context.Context) bool {
	t := r.task()
	if t.Worktree == nil || r.verify == nil || r.verify.Passed {
		return false
	}
	p, err := project.Load(r.store, *t.Repo)
	return err == nil && propose.SetupWouldHelp(ctx, p, r.verify)
}
