package publish

import (
	"context"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/detached"
	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/internal/merge"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// Publish pushes what is new, or with Feedback reads the request. A refusal is in the reply. A push is a detached job:
// if until comes first it goes on, and the same call again gets its result.
func (p Publisher) Publish(ctx context.Context, req task.PublishRequest, until time.Time) (*task.Published, error) {
	if err := checkArguments(req); err != nil {
		return nil, err
	}
	if req.Feedback {
		return p.carryOut(ctx, req)
	}
	taskIDs, err := p.resolveIDs(ctx, &req)
	if err != nil {
		return nil, err
	}
	req.WaitMS = nil
	began := time.Now()
	job, err := detached.Call{
		Kind: task.JobPublish, TaskIDs: taskIDs, Request: req, Until: until, Stopping: p.Merger.Watcher.Stopping,
		IsCurrent: func(ended *detached.Job) bool { return p.isCurrent(ended, began) },
	}.Do(ctx, p.Store)
	reply := newReply()
	reply.TaskID, reply.BatchID = req.TaskID, req.BatchID
	switch {
	case task.HasCode(err, task.RefusedBusy):
		refuse(reply, err)
	case err != nil:
		return nil, err
	case job.Running():
		reply.InProgress = true
	default:
		if err := job.Reply(reply); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

// Handle carries out a push, in its job's process.
func Handle(ctx context.Context, run *detached.Run) (any, error) {
	var req task.PublishRequest
	if err := run.Request.Decode(&req); err != nil {
		return nil, err
	}
	mr := merge.ForJob(run)
	p := Publisher{Store: mr.Store, Finder: mr.Finder, Differ: diff.Differ{Store: mr.Store, Finder: mr.Finder}, Merger: mr}
	reply, err := p.carryOut(ctx, req)
	if err != nil {
		return nil, err
	}
	var earlier task.Published // no call has returned this
	if run.Earlier != nil && run.Earlier.Reply(&earlier) == nil && earlier.Pushed && earlier.Commit == reply.Commit {
		reply.Pushed, reply.Checks = true, earlier.Checks
		reply.Warnings = text.List(slices.Compact(slices.Sorted(slices.Values(append(earlier.Warnings, reply.Warnings...)))))
	}
	return reply, nil
}

// resultLifetime is how long a job's result waits for its caller to come back.
const resultLifetime = 10 * time.Minute

// isCurrent reports whether a job's result may go to a later call than the one that started it. The job is
// first repeated, since the work may have been edited or a refusal's cause mended. After a success that is quick.
func (p Publisher) isCurrent(ended *detached.Job, began time.Time) bool {
	var reply task.Published
	if ended.Result.Status != task.JobEnded || began.Sub(ended.Result.Ended) > resultLifetime {
		return false
	}
	for _, id := range ended.TaskIDs {
		if t, err := p.Store.Get(id); err == nil && ended.Outdated(t) {
			return false
		}
	}
	return ended.Repeats != "" || ended.Result.Ended.After(began) && (ended.Reply(&reply) != nil || reply.Failed())
}

// resolveIDs puts an id in the request in place of a name, and returns the request's tasks.
func (p Publisher) resolveIDs(ctx context.Context, req *task.PublishRequest) ([]string, error) {
	if req.BatchID == "" {
		t, err := p.Finder.Find(ctx, req.TaskID, "")
		if err != nil {
			return nil, task.About("task_id", err)
		}
		if req.TaskID = t.ID; t.Batch == nil || t.Worktree == nil || t.Worktree.Publication != t.Batch.ID {
			return []string{t.ID}, nil
		}
		members, err := p.Finder.Batch(ctx, t.Batch.ID)
		return state.IDs(members), err
	}
	members, err := p.Finder.Batch(ctx, req.BatchID)
	if err != nil {
		return nil, err
	}
	req.BatchID = members[0].Batch.ID
	return state.IDs(members), nil
}
