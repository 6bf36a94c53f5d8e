package review

import (
	"cmp"
	"context"
	"errors"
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
		reply.Warnings = append(reply.Warnings, r.discardRivals(context.WithoutCancel(ctx), reply.TaskID)...)
	}
	return reply, err
}

func (r *Reviewer) discardRivals(ctx context.Context, id string) (notes []string) {
	winner, err := r.Store.Load(id)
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
		_, _ = r.Observer.Wait(limited, task.WaitRequest{TaskIDs: []string{rival.ID}, Cancel: true}, nil)
		reply, err := r.Discard(limited, task.DiscardRequest{Ref: task.Ref{TaskID: rival.ID}})
		if stop(); err != nil {
			notes = append(notes, fmt.Sprintf("its rival %s stays: %v", rival.Label(), err))
		} else if reply.Failed() {
			notes = append(notes, "its rival stays: "+reply.Error)
		} else {
			discarded = append(discarded, cmp.Or(rival.Name, rival.ID))
		}
	}
	if len(discarded) > 0 {
		notes = append(notes, "its rivals were discarded, and discard_task with restore brings one back: "+text.Some(discarded))
	}
	return notes
}

// mergeBatch lands each task by itself, or takes each back, and goes on past a refusal.
func (r *Reviewer) mergeBatch(ctx context.Context, req task.MergeRequest) (*task.Merge, error) {
	members, err := r.Finder.Batch(ctx, req.BatchID)
	if err != nil {
		return nil, err
	}
	reply := &task.Merge{BatchID: req.BatchID, Strategy: req.Strategy, Tasks: []task.Landed{}, Paths: []task.Path{}, Warnings: []string{}}
	order, done := members.MergeOrder(), 0
	if req.Undo {
		order = members
		slices.Reverse(order)
	}
	var refused []string
	for _, record := range order {
		landed := task.Landed{TaskID: record.ID, Name: record.Name}
		req.TaskID = record.ID
		switch m, err := r.mergeMember(ctx, req, record); {
		case err != nil:
			landed.Error = err.Error()
		case m.Refused == task.RefusedEmpty && (req.Undo || record.Review == task.Discarded || record.Decisive().Status == task.Success):
			landed.Merged, landed.Note = record.Review == task.Merged && !req.Undo, m.Error
		default:
			landed.Merged, landed.Undone, landed.Commit, landed.Refused, landed.Error, landed.Warnings = m.Merged, m.Undone, m.Commit, m.Refused, m.Error, m.Warnings
			reply.Target, reply.Commit, reply.Refused = cmp.Or(m.Target, reply.Target), cmp.Or(m.Commit, reply.Commit), cmp.Or(reply.Refused, m.Refused)
			if m.Refused == task.RefusedVerifyFailed && reply.Verify == nil {
				reply.Verify = m.Verify
			}
		}
		if landed.Error != "" {
			refused = append(refused, cmp.Or(record.Name, record.ID))
		} else if landed.Note == "" {
			done++
		}
		reply.Tasks = append(reply.Tasks, landed)
	}
	if len(refused) > 0 {
		reply.Error = fmt.Sprintf("%d of %d went through, and stay so; these did not: %s", done, done+len(refused), text.Some(refused))
	}
	reply.Merged, reply.Undone = len(refused) == 0 && !req.Undo, len(refused) == 0 && req.Undo
	shorten(reply)
	return reply, nil
}

// mergeMember tells a task that never started from one that had nothing to change.
func (r *Reviewer) mergeMember(ctx context.Context, req task.MergeRequest, record *store.Record) (*task.Merge, error) {
	if result := record.Turn().Result; !req.Undo && result != nil && result.Failed() && record.Review == task.NoReview {
		return &task.Merge{Refused: task.RefusedUnfinished, Error: fmt.Sprintf("it ended as %s, with no changes: %s", result.FinishedReason, result.Error)}, nil
	} else if ctx.Err() != nil {
		return nil, errors.New("the merge was stopped before this task")
	}
	return r.mergeOne(ctx, req, new(string))
}

func shorten(reply *task.Merge) {
	for room := 2000; room > 0 && len(text.JSON(reply)) > text.ReplyBytes; room /= 2 {
		for i := range reply.Tasks {
			t := &reply.Tasks[i]
			t.Error, t.Note, t.Warnings = text.Line(t.Error, room), text.Line(t.Note, room), text.Fit(t.Warnings, room)
		}
	}
}
