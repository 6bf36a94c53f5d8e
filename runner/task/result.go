package task

import "encoding/json"

// Status is where a task's latest turn stands.
type Status string

// The statuses. Queued and Running are the only ones that change.
const (
	Queued     Status = "queued"
	Running    Status = "running"
	Success    Status = "success"
	Error      Status = "error"
	Timeout    Status = "timeout"
	QuotaError Status = "quota_error"
)

// Finished reports whether the turn has ended.
func (s Status) Finished() bool { return s != Queued && s != Running }

// Reason is why a turn ended.
type Reason string

// The reasons. Later releases may add more.
const (
	Completed          Reason = "completed"
	Denied             Reason = "denied"
	Cancelled          Reason = "cancelled"
	Interrupted        Reason = "interrupted"
	IdleTimeout        Reason = "idle_timeout"
	WallTimeout        Reason = "wall_timeout"
	Quota              Reason = "quota"
	Auth               Reason = "auth"
	Unreachable        Reason = "unreachable"
	ConversationLost   Reason = "conversation_lost"
	EmptyAnswer        Reason = "empty_answer"
	InvalidOutput      Reason = "invalid_output"
	VerifyFailed       Reason = "verify_failed"
	SetupFailed        Reason = "setup_failed"
	AuditFailed        Reason = "audit_failed"
	ReadOnlyViolated   Reason = "read_only_violated"
	TokenLimit         Reason = "token_limit"
	Skipped            Reason = "skipped"
	DependencyConflict Reason = "dependency_conflict"
	Crashed            Reason = "crashed"
	Lost               Reason = "lost"
)

// Status returns the status of a turn that ended for this reason.
func (r Reason) Status() Status {
	switch r {
	case Completed:
		return Success
	case IdleTimeout, WallTimeout:
		return Timeout
	case Quota:
		return QuotaError
	default:
		return Error
	}
}

// Review is what has become of a task's work.
type Review string

// The review states. NoReview is a task that ran in place or changed nothing.
const (
	NoReview  Review = "none"
	Pending   Review = "pending"
	Merged    Review = "merged"
	Discarded Review = "discarded"
)

// A Reply answers a Request. It is a *Result, a *Handle or a *DryRun, or for a ReviseRequest a *Revised.
type Reply interface{ isReply() }

func (*Result) isReply() {}
func (*Handle) isReply() {}
func (*DryRun) isReply() {}

// A Handle stands for a task that is still going on.
type Handle struct {
	TaskID         string    `json:"task_id"`
	Name           string    `json:"name,omitempty"`
	Status         Status    `json:"status"`
	Started        bool      `json:"started"`
	Worktree       *Worktree `json:"worktree,omitempty"`
	StreamFile     string    `json:"stream_file"`
	TranscriptFile string    `json:"transcript_file"`
	Warnings       []string  `json:"warnings"`
	Note           string    `json:"note"`
	Outstanding
	// Cursor is how far the call's follower was given the transcript.
	Cursor int `json:"-"`
}

// A DryRun is what a dry run would have started.
type DryRun struct {
	DryRun     bool     `json:"dry_run"`
	Backend    string   `json:"backend"`
	Command    []string `json:"command"`
	Cwd        string   `json:"cwd"`
	BaseCommit string   `json:"base_commit,omitempty"`
	// IncludedUncommitted says that uncommitted work would go on top of BaseCommit.
	IncludedUncommitted bool `json:"included_uncommitted"`
	// Permissions is nil for a back end that takes no rules, such as a plain command.
	Permissions *Permissions `json:"permissions,omitempty"`
	ReadOnlyBy  Guard        `json:"read_only_by,omitempty"`
	Warnings    []string     `json:"warnings"`
}

// A Result is how a turn ended.
type Result struct {
	TaskID         string `json:"task_id"`
	Name           string `json:"name,omitempty"`
	Status         Status `json:"status"`
	FinishedReason Reason `json:"finished_reason"`
	Error          string `json:"error,omitempty"`
	Backend        string `json:"backend"`
	Model          string `json:"model,omitempty"`
	Cwd            string `json:"cwd"`
	Prompt         string `json:"prompt,omitempty"`
	*Answer
	RecipeOutput
	*Audit
	AuditNote string `json:"audit_note,omitempty"`
	// Verify is the last run of the task's check.
	Verify *Verify `json:"verify,omitempty"`
	// OutsideChanges is nil where nothing changed outside the worktree.
	OutsideChanges *OutsideChanges `json:"outside_changes,omitempty"`

	// ExitCode is nil where the agent was ended by a signal, or never ran.
	ExitCode        *int     `json:"exit_code"`
	Notes           string   `json:"notes,omitempty"`
	QuotaNote       string   `json:"quota_note,omitempty"`
	Warnings        []string `json:"warnings"`
	Usage           Usage    `json:"usage"`
	DurationSeconds float64  `json:"duration_seconds"`
	NumTurns        int      `json:"num_turns"`
	ConversationID  string   `json:"conversation_id,omitempty"`
	// Resume is stored but is in no reply: a face writes ResumeHint from it.
	Resume             *Resume        `json:"resume,omitempty"`
	ResumeHint         string         `json:"resume_hint,omitempty"`
	DeniedActions      []DeniedAction `json:"denied_actions"`
	AutoApproveApplied bool           `json:"auto_approve_applied"`
	ReadOnlyBy         Guard          `json:"read_only_by,omitempty"`
	// WorkedBy is set where a fallback carried on.
	WorkedBy []BackendRun `json:"worked_by,omitempty"`
	// EarlierTurns has the last few that led straight to this one, for a message or after a wait for quota.
	EarlierTurns []EarlierTurn `json:"earlier_turns,omitempty"`
	Outstanding

	Worktree       *Worktree `json:"worktree,omitempty"`
	Review         Review    `json:"review"`
	StreamFile     string    `json:"stream_file"`
	TranscriptFile string    `json:"transcript_file"`
}

// Failed reports whether the turn ended in anything but success.
func (r *Result) Failed() bool { return r.Status != Success }

// A BackendRun is one back end's part of a turn.
type BackendRun struct {
	Backend        string `json:"backend"`
	Model          string `json:"model,omitempty"`
	FinishedReason Reason `json:"finished_reason"`
	Error          string `json:"error,omitempty"`
	Usage          Usage  `json:"usage"`
	// FilesTouched is nil where it is not known.
	FilesTouched []Path `json:"files_touched,omitzero"`
}

// An Answer is the agent's final reply, without the narration before it.
type Answer struct {
	Response          string          `json:"response"`
	ResponseTruncated bool            `json:"response_truncated"`
	ResponseEmpty     bool            `json:"response_empty"`
	ResponseEmptyNote string          `json:"response_empty_note,omitempty"`
	StructuredOutput  json.RawMessage `json:"structured_output,omitempty"`
}

// An Audit says what a task changed. Where none could be made there is no
// Audit at all, never an empty one.
type Audit struct {
	FilesTouched      []Path `json:"files_touched"`
	FilesTouchedCount int    `json:"files_touched_count"`
	// ScopeViolations and its count are nil where no scope applies.
	ScopeViolations      []Path `json:"scope_violations,omitzero"`
	ScopeViolationsCount *int   `json:"scope_violations_count,omitempty"`
	IgnoredTouched       []Path `json:"ignored_touched"`
	IgnoredTouchedCount  int    `json:"ignored_touched_count"`
	// Revision is the id of the tree that was audited.
	Revision string `json:"revision"`
}

// OutsideChanges is what changed in the user's checkout and in the repository's
// shared state during a worktree run, other than by Coppice. It blames nobody.
type OutsideChanges struct {
	Files      []Path   `json:"files"`
	FilesCount int      `json:"files_count"`
	Refs       []string `json:"refs"`
	Stash      bool     `json:"stash"`
	// Config lists config keys, and files such as hooks/pre-commit.
	Config []string `json:"config"`
}

// A Verify is how a check ended.
type Verify struct {
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	// ExitCode is nil where the command was signalled or ran out of time.
	ExitCode   *int   `json:"exit_code"`
	OutputTail string `json:"output_tail"`
}

// A Worktree is where a task runs when it is not in the user's checkout.
type Worktree struct {
	Path string `json:"path"`
	// BaseCommit is empty until a repository's setup command has run.
	BaseCommit          string `json:"base_commit,omitempty"`
	Branch              string `json:"branch"`
	Target              string `json:"target,omitempty"`
	IncludedUncommitted bool   `json:"included_uncommitted"`
	// Branches are the others that were made or moved in the worktree. They stay with the task.
	Branches []string `json:"branches,omitempty"`
}

// Usage counts the tokens of one turn.
type Usage struct {
	InputTokens     int `json:"input_tokens"`
	OutputTokens    int `json:"output_tokens"`
	ThinkingTokens  int `json:"thinking_tokens"`
	CacheReadTokens int `json:"cache_read_tokens"`
	TotalTokens     int `json:"total_tokens"`
	// CostUSD is the agent's own estimate, where it gives one.
	CostUSD float64 `json:"cost_usd,omitempty"`
}

// Add adds other to u.
func (u *Usage) Add(other Usage) {
	u.InputTokens += other.InputTokens
	u.OutputTokens += other.OutputTokens
	u.ThinkingTokens += other.ThinkingTokens
	u.CacheReadTokens += other.CacheReadTokens
	u.TotalTokens += other.TotalTokens
	u.CostUSD += other.CostUSD
}

// Models is what a back end can run.
type Models struct {
	Backend string `json:"backend"`
	// Models has a line for each model: its id, and a tab and its label if it has one.
	Models   string   `json:"models"`
	ModelIDs []string `json:"model_ids"`
	Families []Family `json:"families"`
	// Aliases are the config's, each with the model that it stands for.
	Aliases map[string]string `json:"aliases,omitempty"`
}

// A Family is a model with the efforts that it takes.
type Family struct {
	Family   string   `json:"family"`
	Label    string   `json:"label,omitempty"`
	Efforts  []string `json:"efforts"`
	ModelIDs []string `json:"model_ids"`
}

// Agents lists a back end's custom agents, as it printed them.
type Agents struct {
	Backend string `json:"backend"`
	Agents  string `json:"agents"`
}
