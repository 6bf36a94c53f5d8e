// Package task holds the plain types that go into and come out of package
// runner. Their JSON names are the tools' arguments and result fields. It imports nothing of Coppice.
package task

import (
	"encoding/json"
	"fmt"
)

// A Request starts a task, or a further turn of one.
type Request struct {
	Prompt         string `json:"prompt" is:"required" max:"1000000" short:"The whole brief" help:"The whole brief: the agent sees nothing else."`
	Cwd            string `json:"cwd,omitempty" short:"Repo folder" help:"The folder to work in. Default: the server's."`
	Worktree       bool   `json:"worktree,omitempty" short:"Isolate from user's files" help:"Run in its own worktree, from HEAD plus uncommitted work. Otherwise it works in the user's own files."`
	Base           string `json:"base,omitempty" max:"256" short:"Start commit" help:"With worktree: start from this revision alone."`
	Branch         string `json:"branch,omitempty" is:"editing" max:"256" short:"New one to work on" help:"With worktree: work on a new branch of this name."`
	Background     bool   `json:"background,omitempty" short:"Don't wait" help:"Return the task's id at once, and do not wait for its end."`
	Name           string `json:"name,omitempty" max:"64" short:"Id alias" help:"A name to use in place of the task's id."`
	ContinueTask   string `json:"continue_task,omitempty" short:"Task to give another turn" help:"A task to give one more turn, with its settings."`
	Sync           bool   `json:"sync,omitempty" is:"editing" short:"Merge target in first" help:"With continue_task: first merge the target in."`
	Target         string `json:"target,omitempty" is:"editing" max:"256" short:"Branch for sync" help:"With sync: the branch to merge in, which is the task's target from now on."`
	FromTurn       *int   `json:"from_turn,omitempty" is:"editing" short:"First rewind to its end" help:"With continue_task: first rewind to the end of this turn; 0 is the start."`
	ConversationID string `json:"conversation_id,omitempty" max:"256" short:"To resume" help:"Resume this conversation of the agent's."`
	Brief
	Settings
	WaitMS *int `json:"wait_ms,omitempty" max:"86400000" short:"Max wait" help:"Wait at most this long; the task goes on."`
	DryRun bool `json:"dry_run,omitempty" short:"Preview" help:"Only show the command line and permissions."`

	// ReadOnly keeps the turn from editing.
	ReadOnly bool `json:"-"`
	// Exec is a shell command to run as the agent. No tool call can set it.
	Exec string `json:"-"`
	// ForkTask is the task that a new one starts from, and NoAgent has a turn only rewind, drop or sync.
	ForkTask string `json:"-"`
	NoAgent  bool   `json:"-"`
	// KeepsKind has a rewind of a task that has only ever read stay read-only.
	KeepsKind bool `json:"-"`
}

// Rewind makes a request that has ContinueTask and FromTurn a rewind. With no prompt, it starts no agent.
func Rewind(req Request) Request {
	if req.KeepsKind, req.NoAgent = true, req.Prompt == ""; req.NoAgent {
		req.Prompt = fmt.Sprint("Rewind to turn ", *req.FromTurn)
	}
	return req
}

// A Brief adds to the prompt of one turn.
type Brief struct {
	Acceptance   []string        `json:"acceptance,omitempty" short:"Criteria" help:"Criteria that the result must meet."`
	ContextFiles []string        `json:"context_files,omitempty" short:"To attach" help:"Text files to add to the prompt."`
	OutputSchema json.RawMessage `json:"output_schema,omitempty" short:"For the answer" help:"A JSON Schema that the answer must fit. The result has it as structured_output."`
}

// Settings carry over to a task's later turns, unless those give others.
type Settings struct {
	EditScope     []string `json:"edit_scope,omitzero" short:"Globs it may edit" help:"Files, folders or globs it may change; !pattern excludes."`
	AllowCommands []string `json:"allow_commands,omitzero" short:"Prefixes it may run" help:"Commands it may run besides reads, such as \"go test\"."`
	Verify        string   `json:"verify,omitempty" is:"editing" short:"Test command" help:"Command that must pass after the turn and when merged."`
	VerifyRetries *int     `json:"verify_retries,omitempty" is:"editing" max:"10" short:"Tries to fix it" help:"How many times the agent may try to mend a failed verify."`
	AutoApprove   *bool    `json:"auto_approve,omitempty" short:"Allow anything" help:"Approve every tool call, outside cwd too."`
	Ask           *bool    `json:"ask,omitempty" short:"Ask, not deny" help:"Have denials and questions wait for answer_task."`
	Sandbox       *bool    `json:"sandbox,omitempty" short:"Agent's own" help:"Use the agent's own shell sandbox."`
	Confine       *bool    `json:"confine,omitempty" short:"Fence writes" help:"Linux: refuse writes outside the worktree. On for explore_task."`
	Backend       string   `json:"backend,omitempty" max:"256" short:"Agent CLI" help:"The agent to run: agy, claude, codex, gemini, opencode, or a configured name."`
	Fallback      []string `json:"fallback,omitzero" max:"512" short:"Spare backends" help:"Back ends (name[:model]) to try if it is unavailable."`
	WaitForQuota  *bool    `json:"wait_for_quota,omitempty" short:"Retry at reset" help:"If the quota runs out, queue again until it resets."`
	Model         string   `json:"model,omitempty" max:"256" short:"Model id" help:"Id or label from list_models."`
	Effort        string   `json:"effort,omitempty" enum:"low medium high xhigh max" short:"Reasoning" help:"How hard the model reasons."`
	Mode          string   `json:"mode,omitempty" is:"editing" enum:"accept-edits auto" short:"For agy" help:"agy's permission mode."`
	Agent         string   `json:"agent,omitempty" max:"256" short:"Custom agent" help:"A custom agent's name, from list_agents."`
	Project       string   `json:"project,omitempty" max:"256" short:"For agy" help:"agy project id or name."`
	AddDirs       []string `json:"add_dirs,omitzero" short:"More folders" help:"More folders it may use."`
	Instructions  string   `json:"instructions,omitempty" max:"32000" short:"For every turn" help:"Orders for every turn."`
	TimeoutMS     *int     `json:"timeout_ms,omitempty" max:"3600000" short:"Silence limit" help:"Stop the agent after this long without output; 0 is off."`
	MaxMS         *int     `json:"max_ms,omitempty" max:"604800000" short:"Per turn" help:"Stop a turn that takes longer than this."`
	MaxTokens     *int     `json:"max_tokens,omitempty" short:"Per turn" help:"Stop a turn that uses more tokens than this."`
	Supervise     *bool    `json:"supervise,omitempty" short:"Flag stalls" help:"Raise attention, as for a stall, and send webhook events. Default: true."`
}

// A Ref names a task.
type Ref struct {
	TaskID string `json:"task_id" is:"required" short:"Id or name" help:"Task id or name."`
}

// A WatchRequest reads a task's transcript and state.
type WatchRequest struct {
	TaskID      string `json:"task_id,omitempty" short:"Id or name" help:"Task id or name. Default: the latest."`
	StreamFile  string `json:"stream_file,omitempty" short:"Or its log" help:"A task's stream_file, in place of task_id."`
	TailLines   *int   `json:"tail_lines,omitempty" max:"2000" short:"Default 400; 0 is all" help:"How many of the transcript's last lines to give. Default 400; 0 is all."`
	Cursor      *int   `json:"cursor,omitempty" short:"0, then next_cursor" help:"Give only what is new: 0 at first, then the last next_cursor."`
	Brief       bool   `json:"brief,omitempty" short:"Status only" help:"Leave out prompt, transcript and answer."`
	Wait        bool   `json:"wait,omitempty" short:"Until it ends" help:"Block until the task ends."`
	WaitMS      *int   `json:"wait_ms,omitempty" max:"86400000" short:"Max wait" help:"Wait at most this long; with cursor, only until there is news."`
	Cancel      bool   `json:"cancel,omitempty" short:"Stop it" help:"Stop the task, and keep its work."`
	Acknowledge bool   `json:"acknowledge,omitempty" short:"Clear attention" help:"Clear the task's call for attention."`
}

// A WaitRequest waits for several tasks.
type WaitRequest struct {
	TaskIDs     []string `json:"task_ids,omitzero" short:"Default: all unfinished" help:"Task ids or names. Default: this repository's unfinished tasks."`
	BatchID     string   `json:"batch_id,omitempty" short:"Or a batch" help:"A batch, in place of task_ids."`
	Any         bool     `json:"any,omitempty" short:"First to end" help:"Return when the first one ends."`
	Cancel      bool     `json:"cancel,omitempty" short:"Stop them" help:"Stop the named tasks, and keep their work."`
	WaitMS      *int     `json:"wait_ms,omitempty" max:"86400000" short:"Max wait" help:"Stop waiting after this long; the tasks go on."`
	Acknowledge bool     `json:"acknowledge,omitempty" short:"Clear attention" help:"First clear the attention of those that run."`

	// IgnoreAttention keeps the wait going when a task asks for attention.
	IgnoreAttention bool `json:"-"`
}

// A Scope is the tasks of one repository, or of all.
type Scope struct {
	Cwd string `json:"cwd,omitempty" short:"Repo folder" help:"A folder of the repository. Default: the server's."`
	All bool   `json:"all,omitempty" short:"Every repo" help:"List the tasks of every repository."`
}

// A ListRequest lists tasks, newest first.
type ListRequest struct {
	Scope
	Status Status `json:"status,omitempty" enum:"queued running success error timeout quota_error" short:"Only this one" help:"Only this status."`
	Review Review `json:"review,omitempty" enum:"none pending merged discarded" short:"Only this state" help:"Only this review state."`
	Limit  *int   `json:"limit,omitempty" max:"200" short:"Page size" help:"The most tasks to list. Default 20; 0 is as many as fit."`
	Cursor string `json:"cursor,omitempty" short:"next_cursor" help:"next_cursor of the last page."`
}

// A DiffRequest shows what a task or a batch changed.
type DiffRequest struct {
	TaskID   string   `json:"task_id,omitempty" short:"Id or name" help:"Task id or name."`
	BatchID  string   `json:"batch_id,omitempty" short:"Or a batch" help:"A batch, in place of task_id, as it would land."`
	Paths    []string `json:"paths,omitzero" short:"Only these" help:"Only these files or folders."`
	StatOnly bool     `json:"stat_only,omitempty" short:"No patch" help:"Leave out the patch."`
	Compact  bool     `json:"compact,omitempty" short:"Fold generated files" help:"Fold lock, generated and binary files to counts."`
	Turn     int      `json:"turn,omitempty" short:"Only this one" help:"Only this turn, from 1. Default: all that is pending."`
	Since    string   `json:"since,omitempty" max:"64" short:"A revision you read" help:"Only what changed after this revision."`
	Comments bool     `json:"comments,omitempty" short:"List drafts" help:"Show the drafts, not the patch."`
	Commits  bool     `json:"commits,omitempty" short:"List the agent's" help:"Show the agent's commits, not the patch."`

	// From and To, if set, are the trees of an earlier Diff. They ask for its changes and patch
	// again, whatever the task has done since.
	From, To string `json:"-"`
	// Against, unless it is nil, has the only tasks to look for conflicts with.
	Against []string `json:"-"`
	// AsText gives a patch to read and not to apply: it has every file as text, but for large binary ones.
	AsText bool `json:"-"`
}

// WantsPatch reports whether the diff is to have one.
func (r DiffRequest) WantsPatch() bool { return !r.StatOnly && !r.Comments && !r.Commits }

// A MergeRequest lands the work of a task, of several or of a batch.
type MergeRequest struct {
	TaskID               string   `json:"task_id,omitempty" short:"Id or name" help:"Task id or name."`
	TaskIDs              []string `json:"task_ids,omitzero" short:"Or several" help:"Several tasks, in place of task_id."`
	BatchID              string   `json:"batch_id,omitempty" short:"Or a batch" help:"A whole batch, in order, in place of task_id."`
	Strategy             Strategy `json:"strategy,omitempty" enum:"squash merge apply branch" short:"Default squash; merge keeps commits; apply makes none" help:"How to land it. Default: squash. merge keeps the agent's commits; apply commits nothing; branch leaves the work on a new branch."`
	Target               string   `json:"target,omitempty" max:"256" short:"Branch to land on" help:"Branch to land on. Default: the task's."`
	Branch               string   `json:"branch,omitempty" max:"256" short:"For strategy branch" help:"For the strategy branch. Default: coppice/NAME."`
	Paths                []string `json:"paths,omitzero" short:"Only these" help:"Land only these; the rest stays pending."`
	Verify               string   `json:"verify,omitempty" short:"Test command" help:"A command to run in place of the task's check. The repository's runs too."`
	VerifyTogether       bool     `json:"verify_together,omitempty" short:"One check for all" help:"One check for all; bisect if it fails."`
	SkipChecks           bool     `json:"skip_checks,omitempty" short:"Run none" help:"Run no check. Commit hooks still run."`
	Message              string   `json:"message,omitempty" max:"32000" short:"For the commit" help:"Commit message."`
	Revision             string   `json:"revision,omitempty" max:"64" short:"From diff_task" help:"From diff_task: refuse if the work differs."`
	AllowScopeViolations bool     `json:"allow_scope_violations,omitempty" short:"Land anyway" help:"Land files outside edit_scope too."`
	AllowFiles           []string `json:"allow_files,omitzero" short:"Unsafe, but wanted" help:"Unsafe files to land all the same."`
	KeepTaskSide         []string `json:"keep_task_side,omitzero" short:"Conflicted paths" help:"Conflicts without markers to settle the task's way."`
	AllowUnfinished      bool     `json:"allow_unfinished,omitempty" short:"Even if failed" help:"Land a task that did not succeed, or undo an inexact turn."`
	KeepWorktree         bool     `json:"keep_worktree,omitempty" short:"Don't free it" help:"Do not free the worktree."`
	DryRun               bool     `json:"dry_run,omitempty" short:"Preview" help:"Change nothing. Hooks and checks still run."`
	Undo                 bool     `json:"undo,omitempty" short:"Take back the last landing" help:"Take back its last landing, or last turn in place."`
	WaitMS               *int     `json:"wait_ms,omitempty" max:"86400000" short:"Max wait" help:"Wait at most this long; the merge goes on."`
}

// A DiscardRequest frees a task's worktree and keeps its work.
type DiscardRequest struct {
	Ref
	Restore bool `json:"restore,omitempty" short:"Bring it back" help:"Bring a discarded task back."`
}

// A BackendRequest asks a back end what it offers.
type BackendRequest struct {
	Backend string `json:"backend,omitempty" max:"256" short:"Agent CLI" help:"The back end to ask. Default: the one that tasks use."`
}

// A TrustRequest lets a repository's own commands run.
type TrustRequest struct {
	Cwd    string `json:"cwd,omitempty" help:"A folder of the repository. Default: the server's."`
	Revoke bool   `json:"revoke,omitempty" help:"Take the trust back."`
}

// A GCRequest frees disk space.
type GCRequest struct {
	Cwd         string `json:"cwd,omitempty" help:"A folder of the repository. Default: the server's."`
	All         bool   `json:"all,omitempty" help:"Take the tasks of every repository."`
	DryRun      bool   `json:"dry_run,omitempty" help:"Only show sizes and what would be done."`
	DropIgnored bool   `json:"drop_ignored,omitempty" help:"Also delete the ignored files that finished tasks made or changed. They have no other copy."`
}

// A WarmRequest fills a repository's pool of spare worktrees.
type WarmRequest struct {
	Cwd   string `json:"cwd,omitempty" help:"A folder of the repository. Default: the server's."`
	Count int    `json:"count,omitempty" max:"64" help:"How many. Default: pool_size."`
}
