package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// mergeBatch lands each task by itself, or takes each back, and goes on past a refusal.
func (r *Reviewer) mergeBatch(ctx context.Context, req task.MergeRequest) (*task.Merge, error) {
	members, err := r.Finder.Batch(ctx, req.BatchID)
	if err != nil {
		return nil, err
	}
	if req.Strategy == task.StrategyBranch && slices.ContainsFunc(members, func(m *store.Record) bool { return len(m.Batch.DependsOn) > 0 }) {
		return nil, errors.New("strategy: branch would part tasks from their dependencies; make one branch, and give that as target")
	}
	reply := &task.Merge{BatchID: req.BatchID, Strategy: req.Strategy, Tasks: []task.Landed{}, Paths: []task.Path{}, Warnings: members.Gaps()}
	order := mergedFirst(members.MergeOrder())
	if req.Undo {
		order = slices.Clone(members)
		slices.Reverse(order)
	}
	var through, refused []string
	for _, record := range order {
		req.TaskID = record.ID
		landed := r.mergeMember(ctx, req, members, record, reply)
		reply.Tasks = append(reply.Tasks, landed)
		if landed.Error != "" {
			refused = append(refused, cmp.Or(record.Name, record.ID))
			reply.Refused = cmp.Or(reply.Refused, landed.Refused)
		} else if landed.Merged || landed.Undone {
			through = append(through, record.ID)
		}
	}
	switch {
	case len(refused) > 0:
		reply.Error = fmt.Sprintf("%d of %d went through, and stay so; these did not: %s", len(through), len(through)+len(refused), text.Some(refused))
	case len(through) == 0:
		reply.Refused, reply.Error = task.RefusedEmpty, "no task of the batch has anything to land or take back"
	default:
		reply.Merged, reply.Undone = !req.Undo, req.Undo
	}
	shorten(reply)
	return reply, nil
}

// mergedFirst has earlier landings looked for before a new one changes their lines.
func mergedFirst(order batch.Members) batch.Members {
	var merged, rest batch.Members
	for _, record := range order {
		if record.Review == task.Merged {
			merged = append(merged, record)
		} else {
			rest = append(rest, record)
		}
	}
	return append(merged, rest...)
}

// mergeMember adds to whole what holds for the batch.
func (r *Reviewer) mergeMember(ctx context.Context, req task.MergeRequest, members batch.Members, record *store.Record, whole *task.Merge) task.Landed {
	landed, times := task.Landed{TaskID: record.ID, Name: record.Name}, 1
	if req.Undo {
		times = max(1, len(record.Worktree.Standing()))
	} else if landed.Refused, landed.Error = unready(members, record); landed.Error != "" {
		return landed
	}
	for ; times > 0 && landed.Error == ""; times-- {
		switch m, err := r.mergeOne(ctx, req, new(string)); {
		case err != nil:
			landed.Undone, landed.Error = false, err.Error()
		case m.Refused == task.RefusedEmpty && m.Review == task.Merged && !req.Undo:
			if err := r.confirmMerged(ctx, req, members, record); err != nil {
				landed.Refused, landed.Error = task.RefusedEmpty, err.Error()
			} else {
				landed.Merged, landed.Note = true, m.Error
			}
		case m.Refused == task.RefusedEmpty:
			landed.Note = m.Error
		default:
			landed.Merged, landed.Undone, landed.Commit = m.Merged, m.Undone, m.Commit
			landed.Refused, landed.Error, landed.Warnings = m.Refused, m.Error, m.Warnings
			if m.Undone && m.PathsCount == 0 {
				landed.Note = "it is pending again, but nothing was taken back"
			}
			whole.Target, whole.Commit = cmp.Or(m.Target, whole.Target), cmp.Or(m.Commit, whole.Commit)
			whole.DiscardedRivals = append(whole.DiscardedRivals, m.DiscardedRivals...)
			if m.Refused == task.RefusedVerifyFailed {
				whole.Verify = cmp.Or(whole.Verify, m.Verify)
			}
		}
	}
	return landed
}

// unready refuses what a merge of the task alone would land too soon, or pass over as empty.
func unready(members batch.Members, r *store.Record) (task.Code, string) {
	undecided := r.Batch.AttemptOf != "" && members.Best(r) == nil
	switch result := r.Turn().Result; {
	case r.Review == task.Discarded:
	case undecided && slices.ContainsFunc(members.Attempts(r), func(a *store.Record) bool { return !a.Finished() }):
		return task.RefusedRunning, "not all attempts have ended; wait, or merge the one that you want by its name"
	case undecided:
		return task.RefusedUnfinished, "no attempt has succeeded; merge the one that you want by its name"
	case r.Turn().Asked:
		return task.RefusedUnfinished, "it ended on a question, with no changes"
	case result != nil && result.Failed() && r.Review == task.NoReview:
		return task.RefusedUnfinished, fmt.Sprintf("it ended as %s, with no changes: %s", result.FinishedReason, result.Error)
	}
	return "", ""
}

func shorten(reply *task.Merge) {
	for room := 2000; room > 0 && len(text.JSON(reply)) > text.ReplyBytes; room /= 2 {
		reply.Warnings = text.Fit(reply.Warnings, room)
		for i := range reply.Tasks {
			t := &reply.Tasks[i]
			t.Error, t.Note, t.Warnings = text.Line(t.Error, room), text.Line(t.Note, room), text.Fit(t.Warnings, room)
		}
	}
}
