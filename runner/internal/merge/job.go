package merge

import (
	"context"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/cleanup"
	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/watch"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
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
type job struct {
	// request is the call's arguments without wait_ms, as JSON.
	request string
	cancel  context.CancelFunc
	// repeats is set if it has the verdicts of an earlier job for the same request.
	repeats bool
	// checking is closed when the job first runs a program of the user's.
	checking    chan struct{}
	beginChecks func()

	// The fields below are the job's own until done is closed.
	done     chan struct{}
	reply    *task.Merge
	err      error
	verdicts map[candidate]verdict
	// tasks has each task as the job left it.
	tasks map[string]*state.Task
}

// Merge lands a task's or a batch's work, takes it back, or refuses and changes nothing. If until
// comes first the merge goes on, and the same call again gets its result.
func (mr *Merger) Merge(ctx context.Context, req task.MergeRequest, until time.Time) (*task.Merge, error) {
	if err := checkArguments(&req); err != nil {
		return nil, err
	}
	review, err := mr.resolveID(ctx, &req)
	if err != nil {
		return nil, err
	}
	id, interim := req.TaskID+req.BatchID, newReply(req)
	interim.Review = review
	for {
		j, started := mr.findOrStart(ctx, id, req)
		if j == nil {
			refuse(interim, task.Refuse(task.RefusedBusy,
				"a merge of %s with other arguments is under way; repeat that call for its result", id))
			return interim, nil
		}
		if !j.wait(ctx, until) {
			interim.InProgress = true
			return interim, nil
		}
		// A refusal is only given to the call that started its job. For a later call the target may
		// have been mended since, so the job is repeated.
		if started || j.wentThrough() || ctx.Err() != nil {
			mr.forget(id, j)
			return j.reply, j.err
		}
	}
}

// wait reports whether the job ended before until. If ctx ends first, it cancels the job.
func (j *job) wait(ctx context.Context, until time.Time) bool {
	if j.repeats {
		// If nothing has changed, the answer needs no check and is due now, however short the wait.
		select {
		case <-j.checking:
		case <-j.done:
		case <-ctx.Done():
		}
	}
	var timeUp <-chan time.Time
	if !until.IsZero() {
		timeUp = time.After(time.Until(until))
	}
	select {
	case <-timeUp:
	case <-j.done:
	case <-ctx.Done():
		j.cancel()
		<-j.done
	}
	return j.isDone()
}

func (j *job) wentThrough() bool { return j.err == nil && (j.reply.Merged || j.reply.Undone) }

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

// findOrStart returns the job for a request, or nil if one with other arguments is running.
//
// The result of a job that has ended stands only if it landed work that is still in place. Any other
// job is repeated against things as they are now. The verdicts of its checks carry over, each for
// the very tree that it saw, so a check is only run again if its input has changed.
func (mr *Merger) findOrStart(ctx context.Context, id string, req task.MergeRequest) (_ *job, started bool) {
	req.WaitMS = nil
	j := &job{
		request: string(text.JSON(req)), checking: make(chan struct{}), done: make(chan struct{}),
		verdicts: map[candidate]verdict{}, tasks: map[string]*state.Task{},
	}
	j.beginChecks = sync.OnceFunc(func() { close(j.checking) })
	mr.mu.Lock()
	defer mr.mu.Unlock()
	if earlier := mr.jobs[id]; earlier != nil {
		switch same, done := earlier.request == j.request, earlier.isDone(); {
		case !done && !same:
			return nil, false
		case !done, same && mr.stillLanded(ctx, earlier):
			return earlier, false
		case same:
			j.verdicts, j.repeats = earlier.verdicts, true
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
		if req.BatchID == "" {
			j.reply, j.err = mr.mergeTask(ctx, req, j)
		} else {
			j.reply, j.err = mr.mergeBatch(ctx, req, j)
		}
	}()
	return j, true
}

// stillLanded reports whether a job went through, and its tasks and branches are as it left them.
func (mr *Merger) stillLanded(ctx context.Context, j *job) bool {
	if !j.wentThrough() {
		return false
	}
	for id, then := range j.tasks {
		now, err := mr.Store.Get(id)
		if err != nil || len(now.Turns) != len(then.Turns) || now.Review() != then.Review() {
			return false
		}
		landings := now.Worktree.Landings
		if len(landings) != len(then.Worktree.Landings) || now.Worktree.Work != then.Worktree.Work {
			return false
		}
		if n := len(landings); j.reply.Merged && n > 0 && !landings[n-1].Undo && landings[n-1].Target != "" {
			if refs, _ := now.Repo.RefsWith(ctx, landings[n-1].To.Commit); len(refs) == 0 {
				return false
			}
		}
	}
	return true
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
