package merge

import (
	"context"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/cleanup"
	"github.com/coppice/coppice/runner/internal/detached"
	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/wake"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/task"
)

// A Merger runs merges, each as a detached job.
type Merger struct {
	Store   *store.Store
	Finder  *lookup.Finder
	Watcher watch.Watcher
	Cleaner cleanup.Cleaner
	// emit gets the steps and the output of setup and checks.
	emit func(backend.Event)
}

// ForJob returns the Merger of a job's process.
func ForJob(run *detached.Run) *Merger {
	s, finder := run.Store, &lookup.Finder{Store: run.Store}
	return &Merger{
		Store: s, Finder: finder, Cleaner: cleanup.Cleaner{Store: s, Finder: finder}, emit: run.Emit,
		Watcher: watch.Watcher{Store: s, Finder: finder, Hub: &wake.Hub{}, IgnoresJobs: true},
	}
}

// Merge lands a task's or a batch's work, takes it back, or refuses. If until comes first the merge
// goes on, and the same call again, from any process, gets its result.
func (mr *Merger) Merge(ctx context.Context, req task.MergeRequest, until time.Time) (*task.Merge, error) {
	if err := checkArguments(&req); err != nil {
		return nil, err
	}
	if err := mr.checkPolicy(req); err != nil {
		return nil, err
	}
	taskIDs, review, err := mr.resolveIDs(ctx, &req)
	if err != nil {
		return nil, err
	}
	req.WaitMS = nil
	call := detached.Call{Kind: task.JobMerge, TaskIDs: taskIDs, Request: req, Until: until, Stopping: mr.Watcher.Stopping}
	if req.Undo {
		call.Kind = task.JobUndo
	}
	began := time.Now()
	call.IsCurrent = func(ended *detached.Job) bool {
		// A repeat's refusal may be out of date too, so it goes only to a call that may be unable to wait for another.
		recent := ended.Result.Ended.After(began) || !until.IsZero() && began.Sub(ended.Result.Ended) < refusalLifetime
		return mr.isCurrent(ctx, ended, recent)
	}
	j, err := call.Do(ctx, mr.Store)
	interim := newReply(req)
	interim.Review = review
	switch {
	case task.HasCode(err, task.RefusedBusy):
		refuse(interim, task.AsProblem(err))
		return interim, nil
	case err != nil:
		return nil, err
	case j.Running():
		interim.InProgress = true
		if earlier := mr.recall(j.Earlier()); earlier != nil && earlier.failedCheck {
			interim.Warnings = []string{"a check or hook has failed, and the target or the work may have changed since"}
		}
		return interim, nil
	}
	reply := new(task.Merge)
	if err := j.Reply(reply); err != nil {
		return nil, err
	}
	return reply, nil
}

// refusalLifetime is how long a repeat's refusal waits for its caller to come back.
const refusalLifetime = 10 * time.Minute

// resolveIDs puts ids in the request in place of names. It returns the request's tasks, and a single task's review.
func (mr *Merger) resolveIDs(ctx context.Context, req *task.MergeRequest) ([]string, task.Review, error) {
	if req.TaskIDs != nil {
		members, err := mr.listedTasks(ctx, req.TaskIDs)
		req.TaskIDs = state.IDs(members)
		return req.TaskIDs, "", err
	}
	if req.BatchID != "" {
		members, err := mr.Finder.Batch(ctx, req.BatchID)
		if err != nil {
			return nil, "", err
		}
		req.BatchID = members[0].Batch.ID
		return state.IDs(members), "", nil
	}
	t, err := mr.Finder.Find(ctx, req.TaskID, "")
	if err != nil {
		return nil, "", task.About("task_id", err)
	}
	req.TaskID = t.ID
	return []string{t.ID}, t.Review(), nil
}
