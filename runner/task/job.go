package task

// A Job is a call on a finished task that goes on in a process of its own, such as a merge.
type Job struct {
	Kind   JobKind   `json:"kind"`
	Status JobStatus `json:"status"`
	// Refused is the code in its reply, if that is a refusal and this task did not go through.
	Refused Code `json:"refused,omitempty"`
	// Error is set if it ended without a reply.
	Error   string   `json:"error,omitempty"`
	Problem *Problem `json:"-"`
	// Output is the end of what its setup and checks have printed, unless there is a reply. A list has none.
	Output string `json:"output,omitempty"`
	// Merge is the reply of a merge or an undo. A list has none.
	Merge *Merge `json:"merge,omitempty"`
	// Published is the reply of a publish. A list has none.
	Published *Published `json:"published,omitempty"`
}

// Running reports whether there is a job, and it has not ended.
func (j *Job) Running() bool { return j != nil && j.Status == JobRunning }

// Failed reports whether there is a job, and for this task it was refused, stopped or could not be carried out.
func (j *Job) Failed() bool { return j != nil && (j.Error != "" || j.Refused != "") }

// A JobKind is the call that a job carries out, as a noun.
type JobKind string

// The kinds of job.
const (
	JobMerge   JobKind = "merge"
	JobUndo    JobKind = "undo"
	JobPublish JobKind = "publish"
)

// A JobStatus says whether a job runs, or how it came to its end. Its reply says whether it went through.
type JobStatus string

// The statuses of a job. One that was cancelled too late to stop has gone through all the same.
const (
	JobRunning   JobStatus = "running"
	JobEnded     JobStatus = "ended"
	JobCancelled JobStatus = "cancelled"
	JobLost      JobStatus = "lost"
)

// A JobState is where the jobs of a task or a batch stand.
type JobState struct {
	// Job is one that runs, or else one whose result no call has returned, or else nil. TaskID is a task of it.
	Job    *Job
	TaskID string
	// Stamp changes when the result of an earlier job is out of date, or there is a newer one to show.
	Stamp string
}
