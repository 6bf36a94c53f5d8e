package task

import (
	"strings"
	"time"
)

// A Watch is a task as it is now. An unknown task has neither State nor Result.
type Watch struct {
	Found  bool   `json:"found"`
	TaskID string `json:"task_id,omitempty"`
	Status Status `json:"status,omitempty"`
	Outstanding
	*State
	// Result is set once the turn has ended.
	*Result
	// Job is a merge that is under way, or whose result no call has returned.
	Job        *Job      `json:"job,omitempty"`
	Candidates []Summary `json:"candidates,omitzero"`
	// Problem says why no task was found.
	Problem *Problem `json:"-"`
	// Hint is for a face to write, as are the hints and notes of the other replies.
	Hint string `json:"hint"`
}

// Failed is false: a watch succeeds whatever became of the task.
func (*Watch) Failed() bool { return false }

// State is a task's transcript and progress.
type State struct {
	File        string    `json:"file"`
	Bytes       int64     `json:"bytes"`
	Modified    time.Time `json:"modified"`
	Running     bool      `json:"running"`
	Finished    bool      `json:"finished"`
	ResultReady bool      `json:"result_ready"`
	*Excerpt
	NextCursor     int64   `json:"next_cursor"`
	StepCount      int     `json:"step_count"`
	Phase          string  `json:"phase"`
	ElapsedSeconds float64 `json:"elapsed_seconds"`
	UsageLatest    Usage   `json:"usage_latest"`
	Alert

	EndedBeforeCancel bool `json:"-"`
	StreamDeleted     bool `json:"-"`
	MoreAfterCursor   bool `json:"-"`
}

// Attention is why a task needs somebody to look at it.
type Attention string

// The kinds of attention. The first three can come while the task runs.
const (
	AttentionStalled    Attention = "stalled"
	AttentionBlocked    Attention = "blocked"
	AttentionOutOfScope Attention = "out_of_scope"
	AttentionFailed     Attention = "failed"
	AttentionCompleted  Attention = "completed"
)

// An Alert is the attention that nobody has acknowledged, if any.
type Alert struct {
	Attention     Attention `json:"attention,omitempty"`
	AttentionNote string    `json:"attention_note,omitempty"`
}

// An Excerpt is part of a transcript.
type Excerpt struct {
	Content    string `json:"content"`
	ContentLen int    `json:"content_len"`
	// Clipped says that there is more: before a tail, or after a cursor's page.
	Clipped bool   `json:"clipped"`
	Steps   []Step `json:"steps"`
}

// StepKind sorts steps by what they can do.
type StepKind string

// The kinds of step. A phase is the agent thinking, speaking or doing its own upkeep.
const (
	ReadStep  StepKind = "read"
	WriteStep StepKind = "write"
	RunStep   StepKind = "run"
	PhaseStep StepKind = "phase"
)

// A Step is one thing that an agent did.
type Step struct {
	Kind           StepKind `json:"kind"`
	Label          string   `json:"label"`
	Target         string   `json:"target,omitempty"`
	DurSeconds     float64  `json:"dur_seconds,omitempty"`
	Output         string   `json:"output,omitempty"`
	TotalTokens    int      `json:"total_tokens,omitempty"`
	ThinkingTokens int      `json:"thinking_tokens,omitempty"`
}

// Within returns the step with its target named from a folder, if it is a file there.
func (s Step) Within(folder string) Step {
	if s.Kind == ReadStep || s.Kind == WriteStep {
		s.Target = strings.TrimPrefix(s.Target, folder+"/")
	}
	return s
}

// A Summary is a task in brief.
type Summary struct {
	TaskID               string    `json:"task_id"`
	Name                 string    `json:"name,omitempty"`
	Status               Status    `json:"status"`
	FinishedReason       Reason    `json:"finished_reason,omitempty"`
	Review               Review    `json:"review"`
	Backend              string    `json:"backend"`
	Prompt               string    `json:"prompt,omitempty"`
	Cwd                  string    `json:"cwd,omitempty"`
	Created              time.Time `json:"created,omitzero"`
	DurationSeconds      float64   `json:"duration_seconds"`
	TotalTokens          int       `json:"total_tokens,omitempty"`
	FilesTouchedCount    *int      `json:"files_touched_count,omitempty"`
	ScopeViolationsCount *int      `json:"scope_violations_count,omitempty"`
	BatchID              string    `json:"batch_id,omitempty"`
	ReadOnly             bool      `json:"read_only,omitempty"`
	Job                  *Job      `json:"job,omitempty"`
	Alert
	Outstanding
}

// A List is one page of tasks.
type List struct {
	Tasks      []Summary `json:"tasks"`
	NextCursor string    `json:"next_cursor,omitempty"`
	// Warnings names the tasks whose records cannot be read.
	Warnings []string `json:"warnings"`
	// Elsewhere counts the unfinished tasks of all repositories, if this page is the first and is empty.
	Elsewhere int `json:"-"`
	// Breaks are the places where a face may end the page early.
	Breaks []PageBreak `json:"-"`
}

// A PageBreak comes after so many of a List's tasks and warnings. Cursor starts the next page there.
type PageBreak struct {
	Tasks, Warnings int
	Cursor          string
}

// A Waited holds the awaited tasks, in the order that they were named.
type Waited struct {
	BatchID string `json:"batch_id,omitempty"`
	// MergeOrder is a batch's. Of a task's attempts it has the recommended one, once there is one.
	MergeOrder []string `json:"merge_order,omitzero"`
	DryRun     bool     `json:"dry_run,omitempty"`
	Warnings   []string `json:"warnings"`
	// Finished says that all of them have ended, and none has a job running.
	Finished bool     `json:"finished"`
	Tasks    []Report `json:"tasks"`
	Hint     string   `json:"hint"`
	// BatchFailed says that a task in MergeOrder has not succeeded.
	BatchFailed bool `json:"-"`
	// Elsewhere counts the unfinished tasks of all repositories, if there was none to wait for.
	Elsewhere int `json:"-"`
}

// A Report is a Summary with the main parts of the result, which a face may clip.
type Report struct {
	Summary
	*Attempt
	Response           string          `json:"response,omitempty"`
	Error              string          `json:"error,omitempty"`
	Resume             *Resume         `json:"-"`
	ResumeHint         string          `json:"resume_hint,omitempty"`
	FilesTouched       []Path          `json:"files_touched,omitzero"`
	ScopeViolations    []Path          `json:"scope_violations,omitzero"`
	Verdict            string          `json:"verdict,omitempty"`
	AuditNote          string          `json:"audit_note,omitempty"`
	Warnings           []string        `json:"warnings,omitempty"`
	DeniedActions      []DeniedAction  `json:"denied_actions,omitempty"`
	DeniedActionsCount int             `json:"denied_actions_count,omitempty"`
	OutsideChanges     *OutsideChanges `json:"outside_changes,omitempty"`
	// Clipped says that watching the task gives more.
	Clipped bool `json:"clipped,omitempty"`
}
