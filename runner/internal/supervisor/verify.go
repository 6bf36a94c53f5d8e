package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/text"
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
		if h.verify, err = h.space.Verify(ctx, request.Check); err == nil && h.verify.Passed {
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
			request.Prompt = feedback
		} else {
			request.Prompt += "\n\n" + feedback
		}
	}
}

// sync brings the target into the worktree, and returns what to tell the agent.
func (r *run) sync(ctx context.Context) (briefing string, err error) {
	conflicts, err := r.space.Sync(ctx)
	if err != nil {
		return "", fmt.Errorf("sync: %w", err)
	}
	r.turn.Before = r.record.Worktree.Work
	if err := r.space.Pin(ctx); err != nil || len(conflicts) == 0 {
		r.log.Say("synced with the target · no conflict")
		return "\nThe target's latest changes have been merged into your worktree, with no conflict.", err
	}
	marked, err := r.space.Unresolved(ctx, r.turn.Before.Tree)
	if silent := slices.DeleteFunc(slices.Clone(conflicts), func(path string) bool { return slices.Contains(marked, path) }); len(silent) > 0 {
		r.warn("these conflicted without markers, being binary or deleted on one side, so no merge will stop for them; look at them in the diff: " + text.Some(silent))
	}
	r.log.Say("synced with the target · conflicts in " + text.Some(conflicts))
	return fmt.Sprintf("\nThe target's latest changes have been merged into your worktree. Resolve the conflicts in these files, which are named from the repository's root: %s\n"+
		"Between the markers your side comes first and the target's second. Keep what both meant, and leave no marker.", text.JSON(text.Paths(conflicts))), err
}
