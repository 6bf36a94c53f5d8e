package supervisor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// runAndVerify runs the agent and then the task's check, and hands each failure
// back to the agent for as long as retries are left.
func (h *host) runAndVerify(ctx context.Context, agent backend.Backend, request backend.Request) backend.Outcome {
	var outcome backend.Outcome
	for ; ; h.retried++ {
		outcome = h.runPastRefusals(ctx, agent, request).After(outcome)
		if request.Check == "" || outcome.Reason != task.Completed {
			return outcome
		}
		var err error
		if h.verify, err = h.check(ctx, request.Check); err == nil && h.verify.Passed {
			return outcome
		}
		outcome.Reason, outcome.Error = task.VerifyFailed, "the check failed: "+text.Line(request.Check, 200)
		if err != nil {
			outcome.Error = "the check could not run: " + err.Error()
		}
		if err != nil || h.retried == *cmp.Or(h.turn.Settings.VerifyRetries, new(0)) {
			return outcome
		}
		feedback := fmt.Sprintf("This check failed after your work:\n\n%s\n\nIts output ends:\n\n%s\nMend the cause.", request.Check, h.verify.OutputTail)
		if h.turn.Exec == "" {
			request.ConversationID = h.record.ConversationID
		}
		if request.ConversationID != "" {
			request.Prompt, request.Earlier = feedback, nil
		} else {
			request.Prompt += "\n\n" + feedback
		}
	}
}

// check warns of the files that the check itself writes, since they join the work.
func (h *host) check(ctx context.Context, command string) (*task.Verify, error) {
	// A check has its own time limit, and is no stall.
	h.sentry.stall.Stop()
	defer h.sentry.stall.Reset(h.store.Config.StallAfter())
	if h.record.Repo == nil {
		return h.space.Verify(ctx, command)
	}
	// A snapshot that fails here will fail the audit too, which reports it.
	before, beforeErr := h.space.Peek(ctx)
	verify, err := h.space.Verify(ctx, command)
	if after, afterErr := h.space.Peek(ctx); beforeErr == nil && afterErr == nil {
		if written, _ := workspace.Touched(ctx, *h.record.Repo, before.Tree, after.Tree); len(written) > 0 {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.turn.Warn("the check itself changed files, which count as the task's work unless git ignores them: " + text.Some(written))
		}
	}
	return verify, err
}
