package words

import (
	"cmp"

	"github.com/coppice/coppice/runner/task"
)

var jobUnderWay = map[task.JobKind]string{task.JobMerge: "merging", task.JobUndo: "undoing", task.JobPublish: "publishing"}

// Job says in a word or two that a task's job runs or has not gone through. Otherwise it returns "".
func Job(job *task.Job) string {
	switch {
	case job.Running():
		return cmp.Or(jobUnderWay[job.Kind], string(job.Kind)+" running")
	case !job.Failed():
		return ""
	case job.Status != task.JobEnded:
		return string(job.Kind) + " " + string(job.Status)
	case job.Refused != "":
		return string(job.Kind) + " refused"
	}
	return string(job.Kind) + " failed"
}
