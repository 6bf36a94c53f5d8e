package supervisor

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
)

// runWithoutAgent makes a turn's drop. A rewind or a sync was made as the folder was opened.
func (r *run) runWithoutAgent(ctx context.Context) backend.Outcome {
	turn, done := r.turn(), backend.Outcome{Reason: task.Completed}
	switch {
	case turn.Drop != nil:
		r.stepsUnknown()
		if err := r.space.Drop(ctx); err != nil {
			return backend.Failure(task.SetupFailed, fmt.Errorf("drop: %w", err))
		}
		r.log.Say(r.orders.Prompt)
		done.Answer = "Dropped."
	case turn.Sync:
		done.Answer = "Synced."
	case turn.Lineage.FromTurn == nil:
		done.Answer = "Kept."
	default:
		done.Answer = fmt.Sprintf("Rewound to turn %d.", *turn.Lineage.FromTurn)
	}
	return done
}
