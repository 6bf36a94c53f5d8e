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
	var usage task.Usage
	for retries := *cmp.Or(h.turn.Settings.VerifyRetries, new(0)); ; retries-- {
		outcome := agent.Run(ctx, request, h)
		usage.Add(outcome.Usage)
		outcome.Usage = usage
		if request.Check == "" || outcome.Reason != task.Completed || ctx.Err() != nil {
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
		if err != nil || retries == 0 {
			return outcome
		}
		feedback := fmt.Sprintf("This check failed after your work:\n\n%s\n\nIts output ends:\n\n%s\nMend the cause.", request.Check, h.verify.OutputTail)
		if request.ConversationID = h.record.ConversationID; request.ConversationID != "" {
			request.Prompt, request.Earlier = feedback, nil
		} else {
			request.Prompt += "\n\n" + feedback
		}
	}
}

// check warns of the files that the check itself writes, since they join the work.
func (r *run) check(ctx context.Context, command string) (*task.Verify, error) {
	if r.record.Repo == nil {
		return r.space.Verify(ctx, command)
	}
	// A snapshot that fails here will fail the audit too, which reports it.
	before, beforeErr := r.space.Peek(ctx)
	verify, err := r.space.Verify(ctx, command)
	if after, afterErr := r.space.Peek(ctx); beforeErr == nil && afterErr == nil {
		if written, _ := workspace.Touched(ctx, *r.record.Repo, before.Tree, after.Tree); len(written) > 0 {
			r.warn("the check itself changed files, which count as the task's work unless git ignores them: " + text.Some(written))
		}
	}
	return verify, err
}
