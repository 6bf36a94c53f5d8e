package review

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// Discard frees a task's worktree and keeps its work under a ref, or brings it back.
func (r *Reviewer) Discard(ctx context.Context, req task.DiscardRequest) (*task.Discard, error) {
	record, unlock, err := r.hold(ctx, req.Ref)
	if err != nil {
		return nil, err
	}
	defer unlock()
	reply := &task.Discard{TaskID: record.ID, Review: record.Review, Warnings: []string{}}
	if refused, ok := errors.AsType[*refusal](checkAtRest(r.Store, record)); ok {
		reply.Refused, reply.Error = refused.kind, refused.message
		return reply, nil
	}
	act := r.discard
	if req.Restore {
		act = r.restore
	}
	warnings, err := act(context.WithoutCancel(ctx), record)
	if err == nil {
		err = r.Store.Save(record)
	}
	if err != nil {
		return nil, err
	}
	reply.Discarded, reply.Restored, reply.Review = !req.Restore, req.Restore, record.Review
	reply.Ref, reply.Warnings = workspace.Of(r.Store, record).WorkRef(), text.List(warnings)
	if req.Restore {
		reply.Path = record.Worktree.Path
	} else if keep := r.retention(record); keep > 0 {
		reply.Expires = time.Now().Add(keep).UTC().Truncate(time.Second)
	}
	return reply, nil
}

func (r *Reviewer) discard(ctx context.Context, record *store.Record) ([]string, error) {
	space := workspace.Of(r.Store, record)
	warnings, err := space.Remove(ctx)
	if record.Review != task.Merged {
		record.Review = task.Discarded
	}
	return append(warnings, space.Caveats()...), err
}

func (r *Reviewer) restore(ctx context.Context, record *store.Record) ([]string, error) {
	warnings, err := workspace.Of(r.Store, record).Restore(ctx)
	if err != nil || record.Review != task.Discarded {
		return warnings, err
	}
	if record.Review = task.NoReview; record.Worktree.HasWork() {
		record.Review = task.Pending
	}
	if id, _ := r.Store.Aliased(store.NameAlias(record.Project(), record.Name)); id != "" && id != record.ID {
		warnings = append(warnings, fmt.Sprintf("the name %q has since gone to %s, so call this task %s", record.Name, id, record.ID))
	}
	return warnings, nil
}
