package detached

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A Call asks for the result of a job.
type Call struct {
	Kind task.JobKind
	// TaskIDs has at least one.
	TaskIDs []string
	// Request has ids in place of names, and nothing about how long to wait.
	Request any
	// Until is the end of the wait; the zero time is none. Closing Stopping ends it too.
	Until    time.Time
	Stopping <-chan struct{}
	// IsCurrent reports whether the result of a job that another call started still holds. If not, the job is
	// repeated. It must not turn down every repeat, or a caller with a short wait never gets a result.
	IsCurrent func(*Job) bool
}

// ErrReplaced is a cause of a context's end that stops a call's wait and leaves what it started running.
var ErrReplaced = errors.New("the call was repeated over another connection")

type connectionKey struct{}

// WithConnection says that a call's reply reaches nobody once connection has ended. The result then stays for the
// next call.
func WithConnection(ctx, connection context.Context) context.Context {
	return context.WithValue(ctx, connectionKey{}, connection)
}

// Do starts the call's job, joins it if it is running, or takes its result. If the wait ends first, the job that it
// returns is still Running. If ctx ends first, the job is cancelled. If one of the tasks has a job for another
// request, the error is a Problem with the code busy.
func (c Call) Do(ctx context.Context, s *store.Store) (*Job, error) {
	var outdated *Job
	for {
		j, current, err := c.findOrStart(ctx, s, outdated)
		if errors.Is(err, errOvertaken) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := c.await(ctx, j); err != nil || j.Running() {
			return j, err
		}
		// To repeat a job that was stopped while this call waited would undo somebody's cancel.
		if current || ctx.Err() != nil || j.Result.Status != task.JobEnded || c.IsCurrent(j) {
			if connection, has := ctx.Value(connectionKey{}).(context.Context); !has || connection.Err() == nil {
				_ = os.WriteFile(j.file("taken"), nil, 0o600)
			}
			return j, nil
		}
		outdated = j
	}
}

// findOrStart returns the call's job. current is false only for one that another call left running, whose result has
// yet to be judged. outdated is the job that this call has just turned down, if any.
func (c Call) findOrStart(ctx context.Context, s *store.Store, outdated *Job) (_ *Job, current bool, err error) {
	request := Encode(c.Request)
	j := &Job{Kind: c.Kind, Key: fmt.Sprintf("%x", sha256.Sum256(text.JSON(request))), TaskIDs: c.TaskIDs, store: s}
	earlier, latest, loaded := outdated, map[string]string{}, map[string]bool{}
	for _, taskID := range c.TaskIDs {
		id := s.LatestJob(taskID)
		if latest[taskID] = id; loaded[id] {
			continue
		}
		loaded[id] = true
		other, err := Load(ctx, s, id)
		if err != nil {
			return nil, false, err
		}
		switch same := other != nil && other.Kind == j.Kind && other.Key == j.Key; {
		case other.Running() && same:
			return other, false, nil
		case other.Running():
			return nil, false, task.Refuse(task.RefusedBusy, "a %s of %s with other arguments is under way",
				other.Kind, taskID).Do(task.ActionWait, taskID, "for its result").Do(task.ActionCancel, taskID, "")
		case same && !other.Taken():
			earlier = other
		}
	}
	if earlier != nil {
		if earlier != outdated && c.IsCurrent(earlier) {
			return earlier, true, nil
		}
		j.Repeats = earlier.ID
	}
	return j, true, j.start(ctx, request, latest)
}

// await returns when the job has ended or the wait is over. It polls, since a killed job changes no file, and since
// most jobs are so short that opening and closing a file watcher would add much to them.
func (c Call) await(ctx context.Context, j *Job) error {
	var timeUp <-chan time.Time
	if !c.Until.IsZero() {
		timeUp = time.After(time.Until(c.Until))
	}
	began, stopping, cancelled := time.Now(), c.Stopping, ctx.Done()
	for over := false; j.Running() && !over; {
		select {
		case <-time.After(min(max(time.Since(began)/50, time.Millisecond), 100*time.Millisecond)):
		case <-timeUp:
			over = ctx.Err() == nil
		case <-stopping:
			over, stopping = ctx.Err() == nil, nil
		case <-cancelled:
			if errors.Is(context.Cause(ctx), ErrReplaced) {
				return ErrReplaced
			}
			j.Cancel()
			began, cancelled = time.Now(), nil
		}
		if err := j.Refresh(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	return nil
}
