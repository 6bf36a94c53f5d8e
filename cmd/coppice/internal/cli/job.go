package cli

import (
	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

const jobGoesOn = "it goes on; repeat this command for its result, or use coppice wait or coppice cancel"

// printJob prints what has become of a task's merge or push, if it has one.
func printJob(taskID string, job *task.Job) {
	switch {
	case job == nil:
	case job.Running():
		remark(taskID, words.Job(job))
	case job.Merge != nil:
		printMerge(job.Merge)
	case job.Published != nil:
		printPublished(job.Published, false)
	case job.Problem != nil:
		remark(taskID, words.Problem(job.Problem))
	}
}
