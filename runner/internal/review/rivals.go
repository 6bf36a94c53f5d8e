package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// mergeOne is a merge, after which the rivals of an attempt that has landed are discarded.
func (r *Reviewer) mergeOne(ctx context.Context, req task.MergeRequest, left *string) (*task.Merge, error) {
	reply, err := r.merge(ctx, req, left)
	if err == nil && reply.Merged && reply.Review == task.Merged {
		reply.Warnings = append(reply.Warnings, r.discardRivals(context.WithoutCancel(ctx), reply)...)
	}
	return reply, err
}

func (r *Reviewer) discardRivals(ctx context.Context, merged *task.Merge) (notes []string) {
	winner, err := r.Store.Load(merged.TaskID)
	// A rival that was restored since the first landing is wanted.
	if err != nil || winner.Batch == nil || winner.Batch.AttemptOf == "" || len(winner.Worktree.Standing()) > 1 {
		return nil
	}
	members, err := batch.Load(r.Store, winner.Batch.ID)
	if err != nil {
		return []string{"its rivals are left as they are: " + err.Error()}
	}
	rivals := slices.DeleteFunc(members.Attempts(winner), func(a *store.Record) bool { return a.Review == task.Merged || a.Review == task.Discarded })
	var discarded []string
	for _, rival := range slices.Backward(rivals) {
		limited, stop := context.WithTimeout(ctx, time.Minute)
		_, _ = r.Watcher.Wait(limited, task.WaitRequest{TaskIDs: []string{rival.ID}, Cancel: true}, nil)
		reply, err := r.Discard(limited, task.DiscardRequest{Ref: task.Ref{TaskID: rival.ID}})
		stop()
		switch {
		case err != nil:
			notes = append(notes, fmt.Sprintf("its rival %s stays: %v", rival.Label(), err))
		case reply.Failed():
			notes = append(notes, "its rival stays: "+reply.Error)
		default:
			discarded = append(discarded, cmp.Or(rival.Name, rival.ID))
			merged.DiscardedRivals = append(merged.DiscardedRivals, rival.ID)
		}
		for _, dependant := range members.Dependants(rival) {
			notes = append(notes, fmt.Sprintf("%s was built on a rival, and needs continue_task with sync", dependant.Label()))
		}
	}
	if len(discarded) > 0 {
		notes = append(notes, "its rivals were discarded, and discard_task with restore brings one back: "+text.Some(discarded))
	}
	return notes
}
