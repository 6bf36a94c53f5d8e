package supervisor

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

// goBack takes a worktree back to the turn that this one starts from, and tells a fork's agent where it is.
func (r *run) goBack(ctx context.Context) error {
	lineage := r.turn().Lineage
	if r.turn().RewindPending() {
		if err := r.space.Rewind(ctx); err != nil {
			return fmt.Errorf("rewind: %w", err)
		}
		r.resumed = r.task().ConversationID != ""
	}
	if lineage.FromTurn != nil {
		r.log.Say(fmt.Sprintf("rewound to turn %d", *lineage.FromTurn))
	}
	source := r.task().Source()
	if lineage.Source != nil {
		r.log.Say(fmt.Sprintf("forked from turn %d of %s", source.Turn, source.Task))
	}
	if fork := r.orders.Fork; fork != nil && fork.ConversationID == source.Point.Conversation {
		r.briefing += "\nThis conversation began in another worktree, which is no longer yours. Its files have been " +
			"copied to this one, so use the same paths here, and never the old ones."
	}
	return nil
}

// dropLostFork reports whether an agent could not copy a conversation. If so, its next run starts a new one.
func (h *host) dropLostFork(request backend.Request, outcome backend.Outcome) bool {
	if request.Fork == nil || outcome.Reason != task.ConversationLost {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.orders.Fork = nil
	h.warn("the earlier conversation is lost, so the agent starts from the earlier prompts and answers, and the files")
	h.note(func(t *state.Task) error {
		t.ConversationID = ""
		return nil
	})
	return true
}
