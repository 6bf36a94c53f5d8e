package merge

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/cleanup"
	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A Merger runs the merges of one process.
type Merger struct {
	Store   *store.Store
	Finder  *lookup.Finder
	Watcher watch.Watcher
	Cleaner cleanup.Cleaner

	mu sync.Mutex
	// jobs has, by task or batch, the merge whose result no call has taken yet.
	jobs map[string]*job
}

// A job is a merge that can outlast its call, since a check may take longer than a client waits.
// Its fields are its own until done is closed.
type job struct {
	// request is the call's arguments without wait_ms, as JSON.
	request string
	cancel  context.CancelFunc
	done    chan struct{}
	reply   *task.Merge
	err     error

	// repeats is the job for the same request whose result was out of date, if there was one.
	repeats *job
	// verdicts carry over to a repeat, so that a check runs again only if its input has changed.
	verdicts map[candidate]verdict
	// failedCheck is set if a hook or a check that this job ran itself has failed.
	failedCheck bool
	// revised is set if a hook has changed a task's work. The caller must hear of that before the work can land.
	revised bool
	// settings has, by checkout, the repository's settings as the job first read them.
	settings map[string]project.Project
	// landedSettings is set if a task that changes them was let through.
	landedSettings bool
	// landed has each task that the job has landed or undone. A repeat does not do that again.
	landed map[string]landedTask
}

type landedTask struct {
	reply *task.Merge
	after *state.Task
}

// Merge lands a task's or a batch's work, takes it back, or refuses. If until comes first the merge
// goes on, and the same call again gets its result.
func (mr *Merger) Merge(ctx context.Context, req task.MergeRequest, until time.Time) (*task.Merge, error) {
	if err := checkArguments(&req); err != nil {
		return nil, err
	}
	if err := mr.checkPolicy(req); err != nil {
		return nil, err
	}
	review, err := mr.resolveID(ctx, &req)
	if err != nil {
		return nil, err
	}
	id, interim := req.TaskID+req.BatchID+strings.Join(req.TaskIDs, ", "), newReply(req)
	interim.Review = review
	var timeUp <-chan time.Time
	if !until.IsZero() {
		timeUp = time.After(time.Until(until))
	}
	for {
		j, current := mr.findOrStart(ctx, id, req)
		if j == nil {
			refuse(interim, task.Refuse(task.RefusedBusy,
				"a merge of %s with other arguments is under way; repeat that call for its result", id))
			return interim, nil
		}
		if !j.isDone() {
			select {
			case <-j.done:
			case <-ctx.Done():
				j.cancel()
				<-j.done
			case <-timeUp:
				if interim.InProgress = true; j.repeats != nil && j.repeats.failedCheck {
					interim.Warnings = []string{"a check or hook has failed, and the target or the work may have changed since"}
				}
				return interim, nil
			}
		}
		if current || ctx.Err() != nil || mr.isCurrent(ctx, j) {
			mr.forget(id, j)
			return j.reply, j.err
		}
	}
}

// isCurrent reports whether a job's result may go to a later call than the one that started it.
// A landing may, while it is in place, and so may a hook's change to the work. For anything else the cause may have
// been mended since, so the job is repeated: once, and again whenever the repeat had a new tree to check and that failed.
func (mr *Merger) isCurrent(ctx context.Context, j *job) bool {
	for _, l := range j.landed {
		if !mr.inPlace(ctx, l) {
			return false
		}
	}
	wentThrough := j.err == nil && (j.reply.Merged || j.reply.Undone)
	return wentThrough || j.revised || j.repeats != nil && !j.failedCheck
}

// inPlace reports whether a task has no later work or landing, and its branch still has the commit.
func (mr *Merger) inPlace(ctx context.Context, l landedTask) bool {
	now, err := mr.Store.Get(l.after.ID)
	if err != nil {
		return false
	}
	then := l.after.Worktree
	if then == nil {
		return len(now.Turns) == len(l.after.Turns)
	}
	if now.Worktree.Work != then.Work || len(now.Worktree.Landings) != len(then.Landings) {
		return false
	}
	if l.reply.Undone || l.reply.Commit == "" {
		return true
	}
	tip, _ := now.Repo.Tip(ctx, l.reply.Branch)
	has, _ := now.Repo.Contains(ctx, tip.Commit, worktree.CommitID(l.reply.Commit))
	return has
}

func (mr *Merger) forget(id string, j *job) {
	mr.mu.Lock()
	defer mr.mu.Unlock()
	if mr.jobs[id] == j {
		delete(mr.jobs, id)
	}
}

func (j *job) isDone() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// resolveID puts an id in the request in place of a name, and returns a single task's review.
func (mr *Merger) resolveID(ctx context.Context, req *task.MergeRequest) (task.Review, error) {
	if req.TaskIDs != nil {
		return "", mr.resolveList(ctx, req)
	}
	if req.BatchID != "" {
		members, err := mr.Finder.Batch(ctx, req.BatchID)
		if err != nil {
			return "", err
		}
		req.BatchID = members[0].Batch.ID
		return "", nil
	}
	t, err := mr.Finder.Find(ctx, req.TaskID, "")
	if err != nil {
		return "", task.About("task_id", err)
	}
	req.TaskID = t.ID
	return t.Review(), nil
}

// findOrStart returns the job for a request, or nil if one with other arguments is running. current
// is false only for a job that an earlier call left running, whose result has yet to be judged.
func (mr *Merger) findOrStart(ctx context.Context, id string, req task.MergeRequest) (_ *job, current bool) {
	req.WaitMS = nil
	j := &job{
		request: string(text.JSON(req)), done: make(chan struct{}),
		verdicts: map[candidate]verdict{}, landed: map[string]landedTask{}, settings: map[string]project.Project{},
	}
	mr.mu.Lock()
	defer mr.mu.Unlock()
	if earlier := mr.jobs[id]; earlier != nil {
		switch same, done := earlier.request == j.request, earlier.isDone(); {
		case !done && !same:
			return nil, false
		case !done:
			return earlier, false
		case same && mr.isCurrent(ctx, earlier):
			return earlier, true
		case same:
			j.repeats, j.verdicts = earlier, earlier.verdicts
			if earlier.landedSettings { // otherwise any change to them is the user's
				j.settings, j.landedSettings = earlier.settings, true
			}
		}
	}
	if mr.jobs == nil {
		mr.jobs = map[string]*job{}
	}
	mr.jobs[id] = j
	ctx, j.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(j.done)
		defer j.cancel()
		if req.TaskID != "" {
			j.reply, j.err = mr.mergeTask(ctx, req, j)
		} else {
			j.reply, j.err = mr.mergeBatch(ctx, req, j)
		}
	}()
	return j, true
}

// Close stops the merges that nobody is waiting for. One that has begun to write finishes; any
// other changes nothing.
func (mr *Merger) Close() {
	mr.mu.Lock()
	defer mr.mu.Unlock()
	for _, j := range mr.jobs {
		j.cancel()
		<-j.done
	}
}
