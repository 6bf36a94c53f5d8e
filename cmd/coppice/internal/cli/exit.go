package cli

import (
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/task"
)

// An exitCode is an error that has been reported already. docs/cli.md lists them.
type exitCode int

const (
	exitFailed      exitCode = 1
	exitBadCall     exitCode = 2
	exitStillGoing  exitCode = 3
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

// exitFor returns exitFailed for a reply that reports a failure, exitStillGoing for a merge or a push that goes on,
// and otherwise nil.
func exitFor(reply any) error {
	if outcome, canFail := reply.(interface{ Failed() bool }); canFail && outcome.Failed() {
		return exitFailed
	}
	if merge, ok := reply.(*task.Merge); ok && merge.InProgress {
		return exitStillGoing
	}
	if published, ok := reply.(*task.Published); ok && published.InProgress {
		return exitStillGoing
	}
	if health, ok := reply.(*task.Health); ok && health.Status == task.LevelError {
		return exitFailed
	}
	return nil
}

func exitForWatch(w *task.Watch) error {
	switch {
	case w.Job != nil && w.Status.Finished():
		return exitForJob(w.Job)
	case w.Status == task.Success:
		return nil
	case w.Status.Finished():
		return exitFailed
	}
	return exitStillGoing
}

// exitForJob is the status of a wait that ended on a job.
func exitForJob(job *task.Job) error {
	switch {
	case job.Running():
		return exitStillGoing
	case job.Failed():
		return exitFailed
	}
	return nil
}

// exitForWait returns the exit status of a wait. A failed attempt does not count if another is recommended.
func exitForWait(waited *task.Waited, anyOne bool) error {
	ended := false
	for _, t := range waited.Tasks {
		passedOver := waited.BatchID != "" && !slices.Contains(waited.MergeOrder, t.TaskID)
		if t.Job.Failed() {
			return exitFailed
		} else if t.Job != nil && t.Status.Finished() {
			ended = ended || !t.Job.Running()
			continue
		}
		if t.Status.Finished() && t.Status != task.Success && !passedOver && (t.Attempt == nil || waited.Finished) {
			return exitFailed
		}
		ended = ended || t.Status.Finished()
	}
	if waited.Finished || anyOne && ended {
		return nil
	}
	return exitStillGoing
}
