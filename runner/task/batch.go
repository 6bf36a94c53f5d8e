package task

import "strings"

// A BatchRequest starts a plan of tasks, each in a worktree, from one base.
type BatchRequest struct {
	Tasks        []BatchTask `json:"tasks" is:"required" short:"Each may override options" help:"The tasks of the plan. Each may override any option of the batch."`
	Cwd          string      `json:"cwd,omitempty" short:"Repo folder" help:"The folder to work in. Default: the server's."`
	Base         string      `json:"base,omitempty" max:"256" short:"Start commit" help:"Start from this revision alone."`
	Concurrency  int         `json:"concurrency,omitempty" short:"Most at once" help:"The most tasks to run at once."`
	StopOnError  bool        `json:"stop_on_error,omitempty" short:"Start no more" help:"After a failure, start no more."`
	AllowOverlap bool        `json:"allow_overlap,omitempty" short:"Of edit scopes" help:"Let parallel tasks' scopes overlap."`
	Background   bool        `json:"background,omitempty" short:"Don't wait" help:"Return once the tasks are submitted."`
	WaitMS       *int        `json:"wait_ms,omitempty" max:"86400000" short:"Max wait" help:"Stop waiting after this long; the tasks go on."`
	DryRun       bool        `json:"dry_run,omitempty" short:"Preview" help:"Check the plan; start nothing."`
	Options

	// IgnoreAttention keeps the wait going when a task asks for attention.
	IgnoreAttention bool `json:"-"`
}

// IsBatchID tells a batch's id from a task's.
func IsBatchID(id string) bool { return strings.HasPrefix(id, "batch_") }

// MaxBatchTasks bounds a plan, with every attempt counted.
const MaxBatchTasks = 100

// A BatchTask is one task of a plan.
type BatchTask struct {
	Prompt    string   `json:"prompt" is:"required" max:"1000000" short:"Whole brief" help:"The whole brief."`
	Name      string   `json:"name,omitempty" max:"60" short:"Id alias" help:"A name to use in place of the task id."`
	DependsOn []string `json:"depends_on,omitzero" short:"Names it builds on" help:"The names of the tasks whose results it starts from."`
	Priority  string   `json:"priority,omitempty" enum:"high normal low" short:"Start order" help:"Which tasks start first."`
	Options
}

// Options are what a plan can say of all its tasks, or of one.
type Options struct {
	Attempts int      `json:"attempts,omitempty" max:"10" short:"Tries; best is picked" help:"Run each task this many times, and recommend the best attempt."`
	Across   []string `json:"across,omitzero" max:"512" short:"Attempts' backends" help:"Back ends (name[:model]) for the attempts."`
	Brief
	Settings
}

// An Attempt is what one of several attempts at a task is compared by, besides its
// status, violations, time and tokens.
type Attempt struct {
	AttemptOf   string `json:"attempt_of,omitempty"`
	Model       string `json:"model,omitempty"`
	CheckPassed *bool  `json:"check_passed,omitempty"`
	// DiffLines counts the lines added and deleted.
	DiffLines   *int `json:"diff_lines,omitempty"`
	Recommended bool `json:"recommended"`
}

// A Landed is what became of one task when its batch was merged.
type Landed struct {
	TaskID  string `json:"task_id"`
	Name    string `json:"name,omitempty"`
	Merged  bool   `json:"merged"`
	Undone  bool   `json:"undone,omitempty"`
	Commit  string `json:"commit,omitempty"`
	Refused Code   `json:"refused,omitempty"`
	Error   string `json:"error,omitempty"`
	// Problem is the refusal, or why there was nothing to do, as data for a face to word.
	Problem *Problem `json:"-"`
	// Verify is the check that it failed, if the tasks were verified together.
	Verify *Verify `json:"verify,omitempty"`
	// Note says why there was nothing to do.
	Note     string   `json:"note,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}
