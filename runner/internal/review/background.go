package review

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// A job is a merge that can outlast the call that began it, since its check may
// take longer than a client waits.
type job struct {
	// request is the call's arguments, less task_id and wait_ms.
	request []byte
	cancel  context.CancelFunc
	done    chan struct{}
	reply   *task.Merge
	err     error
	// left is the task as the job left it. A result holds only while that does.
	left string
}

func stateOf(r *store.Record) string {
	if r == nil || r.Worktree == nil {
		return ""
	}
	return fmt.Sprint(len(r.Turns), len(r.Worktree.Landings), r.Worktree.Work, r.Review)
}

// Merge lands a task's work or takes it back, or refuses and changes nothing. If
// until comes first the merge goes on, and the same call again gets its result.
func (r *Reviewer) Merge(ctx context.Context, req task.MergeRequest, until time.Time) (*task.Merge, error) {
	if err := checkArguments(&req); err != nil {
		return nil, err
	}
	record, err := r.Finder.Find(ctx, req.TaskID, "")
	if err != nil {
		return nil, fmt.Errorf("task_id: %w", err)
	}
	interim := &task.Merge{TaskID: record.ID, Strategy: req.Strategy, Review: record.Review, Paths: []task.Path{}, Warnings: []string{}}
	j := r.join(ctx, record.ID, req)
	if j == nil {
		interim.Refused, interim.Error = task.RefusedBusy, fmt.Sprintf("a merge of %s with other arguments is under way; repeat that call for its result", record.Label())
		return interim, nil
	}
	var timeUp <-chan time.Time
	if !until.IsZero() {
		timeUp = time.After(time.Until(until))
	}
	select {
	case <-timeUp:
		interim.InProgress, interim.Note = true, "The merge goes on. Make the same call again for its result."
		return interim, nil
	case <-ctx.Done():
		j.cancel()
		<-j.done
	case <-j.done:
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.jobs[record.ID] == j {
		delete(r.jobs, record.ID)
	}
	return j.reply, j.err
}

// join returns the task's job for these arguments, which it starts if need be, or
// nil if one with others is running.
func (r *Reviewer) join(ctx context.Context, id string, req task.MergeRequest) *job {
	req.TaskID, req.WaitMS = id, nil
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier := r.jobs[id]; earlier != nil {
		same := bytes.Equal(earlier.request, text.JSON(req))
		select {
		case <-earlier.done:
			if now, _ := r.Store.Load(id); same && earlier.left == stateOf(now) {
				return earlier
			}
		default:
			if same {
				return earlier
			}
			return nil
		}
	}
	j := &job{request: text.JSON(req), done: make(chan struct{})}
	ctx, j.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if r.jobs == nil {
		r.jobs = map[string]*job{}
	}
	r.jobs[id] = j
	go func() {
		defer close(j.done)
		defer j.cancel()
		j.reply, j.err = r.merge(ctx, req, &j.left)
	}()
	return j
}

// Close stops the merges that nobody is waiting for. One that has begun to write
// finishes; any other changes nothing.
func (r *Reviewer) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range r.jobs {
		j.cancel()
		<-j.done
	}
}
