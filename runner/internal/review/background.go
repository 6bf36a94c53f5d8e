package review

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// A job is a merge that can outlast the call that began it, since its check may
// take longer than a client waits.
type job struct {
	// request is the call's arguments, less wait_ms.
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

// state is stateOf for the task or the batch that an id names.
func (r *Reviewer) state(id string) (state string) {
	members, err := batch.Load(r.Store, id)
	if err != nil {
		record, _ := r.Store.Load(id)
		return stateOf(record)
	}
	for _, record := range members {
		state += stateOf(record)
	}
	return state
}

// resolve puts an id in the request in place of a name.
func (r *Reviewer) resolve(ctx context.Context, req *task.MergeRequest) (task.Review, error) {
	if req.BatchID != "" {
		members, err := r.Finder.Batch(ctx, req.BatchID)
		if err == nil {
			req.BatchID = members[0].Batch.ID
		}
		return "", err
	}
	record, err := r.Finder.Find(ctx, req.TaskID, "")
	if err != nil {
		return "", fmt.Errorf("task_id: %w", err)
	}
	req.TaskID = record.ID
	return record.Review, nil
}

// Merge lands a task's work or takes it back, or refuses and changes nothing. If
// until comes first the merge goes on, and the same call again gets its result.
func (r *Reviewer) Merge(ctx context.Context, req task.MergeRequest, until time.Time) (*task.Merge, error) {
	if err := checkArguments(&req); err != nil {
		return nil, err
	}
	review, err := r.resolve(ctx, &req)
	if err != nil {
		return nil, err
	}
	id := req.TaskID + req.BatchID
	interim := &task.Merge{TaskID: req.TaskID, BatchID: req.BatchID, Strategy: req.Strategy, Review: review, Paths: []task.Path{}, Warnings: []string{}}
	j := r.join(ctx, id, req)
	if j == nil {
		interim.Refused, interim.Error = task.RefusedBusy, fmt.Sprintf("a merge of %s with other arguments is under way; repeat that call for its result", id)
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
	if r.jobs[id] == j {
		delete(r.jobs, id)
	}
	return j.reply, j.err
}

// join returns the task's job for these arguments, which it starts if need be, or
// nil if one with others is running.
func (r *Reviewer) join(ctx context.Context, id string, req task.MergeRequest) *job {
	req.WaitMS = nil
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier := r.jobs[id]; earlier != nil {
		same := bytes.Equal(earlier.request, text.JSON(req))
		select {
		case <-earlier.done:
			if same && earlier.left == r.state(id) {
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
		if req.BatchID == "" {
			j.reply, j.err = r.mergeOne(ctx, req, &j.left)
		} else {
			j.reply, j.err = r.mergeBatch(ctx, req)
			j.left = r.state(id)
		}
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
