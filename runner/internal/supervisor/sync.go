package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/text"
)

// sync brings the target into the worktree, and returns what to tell the agent.
func (r *run) sync(ctx context.Context) (briefing string, err error) {
	conflicts, err := r.space.Sync(ctx)
	if err != nil {
		return "", fmt.Errorf("sync: %w", err)
	}
	if len(conflicts) == 0 {
		r.log.Say("synced with the target · no conflict")
		return "\nThe target's latest changes have been merged into your worktree, with no conflict.", nil
	}
	marked, err := r.space.Unresolved(ctx, r.turn.Before.Tree)
	if silent := slices.DeleteFunc(slices.Clone(conflicts), func(path string) bool { return slices.Contains(marked, path) }); len(silent) > 0 {
		r.turn.Warn("these conflicted without markers, so no merge will stop for them. A file that one side deleted is back as the other side has it, and a binary one is the task's; unless the agent has settled that, the other change is dropped: " + text.Some(silent))
	}
	r.log.Say("synced with the target · conflicts in " + text.Some(conflicts))
	return fmt.Sprintf("\nThe target's latest changes have been merged into your worktree. Resolve the conflicts in these files, which are named from the repository's root: %s\n"+
		"Between the markers your side comes first and the target's second. Keep what both meant, and leave no marker.", text.JSON(text.Paths(conflicts))), err
}
