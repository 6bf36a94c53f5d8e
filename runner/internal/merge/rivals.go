package merge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// discardRivals cancels and discards the other attempts at a task, once one has landed.
func (mr *Merger) discardRivals(ctx context.Context, winner *state.Task, reply *task.Merge) {
	// After a second landing, any rival that is there was restored on purpose.
	if winner.Batch == nil || winner.Batch.AttemptOf == "" || len(winner.Worktree.ActiveLandings()) > 1 {
		return
	}
	warn := func(warning string) { reply.Warnings = append(reply.Warnings, warning) }
	members, err := batch.Load(mr.Store, winner.Batch.ID)
	if err != nil {
		warn("its rivals are left as they are: " + err.Error())
		return
	}
	var discarded []string
	for _, rival := range slices.Backward(members.Attempts(winner)) {
		if review := rival.Review(); rival.ID == winner.ID || review == task.Merged || review == task.Discarded {
			continue
		}
		if err := mr.cancelAndDiscard(ctx, rival.ID); err != nil {
			warn(fmt.Sprintf("its rival %s stays: %v", rival.Label(), err))
		} else {
			discarded = append(discarded, cmp.Or(rival.Name, rival.ID))
			reply.DiscardedRivals = append(reply.DiscardedRivals, rival.ID)
		}
		for _, dependant := range members.Dependants(rival) {
			warn(dependant.Label() + " was built on a rival, and needs a sync")
		}
	}
	if len(discarded) > 0 {
		warn("its rivals were discarded, and each can be restored: " + text.Some(discarded))
	}
}

func (mr *Merger) cancelAndDiscard(ctx context.Context, id string) error {
	ctx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	_, _ = mr.Watcher.Wait(ctx, task.WaitRequest{TaskIDs: []string{id}, Cancel: true}, nil)
	reply, err := mr.Cleaner.Discard(ctx, task.DiscardRequest{Ref: task.Ref{TaskID: id}})
	if err == nil && reply.Failed() {
		return reply.Problem
	}
	return err
}
