package task

import "time"

// A PublishRequest pushes the work of a task or a batch as a branch, or reads the feedback on it.
type PublishRequest struct {
	TaskID      string `json:"task_id,omitempty" short:"Id or name" help:"Task id or name."`
	BatchID     string `json:"batch_id,omitempty" short:"Or a batch" help:"In place of task_id: a batch, on one branch."`
	Remote      string `json:"remote,omitempty" max:"256" short:"To push to" help:"Where to push, such as a fork."`
	Branch      string `json:"branch,omitempty" max:"256" short:"Name to push as" help:"The branch to push. Default: coppice/<task>."`
	Target      string `json:"target,omitempty" max:"256" short:"Base branch" help:"The branch that the work is to be merged into."`
	PullRequest bool   `json:"pull_request,omitempty" short:"Open or update" help:"Open or update a pull request, with gh or glab."`
	Title       string `json:"title,omitempty" max:"255" short:"PR title" help:"The pull request's title."`
	Body        string `json:"body,omitempty" max:"32000" short:"PR text" help:"The pull request's description."`
	Draft       *bool  `json:"draft,omitempty" short:"As draft PR" help:"Mark the pull request as a draft."`
	Feedback    bool   `json:"feedback,omitempty" short:"Only fetch PR comments" help:"Push nothing: make drafts of the pull request's review comments and failed checks."`
	Gates
	WaitMS *int `json:"wait_ms,omitempty" max:"86400000" short:"Max wait" help:"Wait at most this long; the check and the push go on."`

	// WritersOnly has Feedback pass over people without write access.
	WritersOnly bool `json:"-"`
}

// Gates are the arguments of a merge that say what may be published.
type Gates struct {
	Revision             string   `json:"revision,omitempty" max:"64" short:"From diff_task" help:"From diff_task: refuse if the work differs."`
	AllowScopeViolations bool     `json:"allow_scope_violations,omitempty" short:"Push anyway" help:"Publish files outside edit_scope too."`
	AllowFiles           []string `json:"allow_files,omitzero" short:"Unsafe, but wanted" help:"Unsafe files to publish all the same."`
	AllowUnfinished      bool     `json:"allow_unfinished,omitempty" short:"Even if failed" help:"Publish a task that did not succeed."`
	SkipChecks           bool     `json:"skip_checks,omitempty" short:"Run none" help:"Run no check. Hooks still run."`
}

// A PublishState is where published work stands.
type PublishState string

// The states. Work that is Pushed has no pull request that Coppice knows of.
const (
	Pushed        PublishState = "pushed"
	RequestOpen   PublishState = "open"
	RequestMerged PublishState = "merged"
	RequestClosed PublishState = "closed"
)

// A Published is how a PublishRequest ended.
type Published struct {
	TaskID  string `json:"task_id,omitempty"`
	BatchID string `json:"batch_id,omitempty"`
	// Tasks are those whose work is on the branch.
	Tasks []string `json:"tasks,omitempty"`
	// Pushed says that this call moved the branch.
	Pushed  bool   `json:"pushed"`
	Refused Code   `json:"refused,omitempty"`
	Error   string `json:"error,omitempty"`
	// Problem is the refusal as data, for a face to word, and Paths are those that caused it.
	Problem *Problem     `json:"-"`
	Paths   []Path       `json:"paths,omitempty"`
	Remote  string       `json:"remote,omitempty"`
	Branch  string       `json:"branch,omitempty"`
	Target  string       `json:"target,omitempty"`
	Commit  string       `json:"commit,omitempty"`
	URL     string       `json:"url,omitempty"`
	State   PublishState `json:"state,omitempty"`
	// NeedsSync says that the branch has other people's commits which a task lacks, or conflicts with its target.
	NeedsSync bool `json:"needs_sync,omitempty"`
	// Checks are those that ran here, and RemoteChecks the forge's.
	Checks       []Verify      `json:"checks"`
	RemoteChecks []RemoteCheck `json:"remote_checks,omitempty"`
	// Comments are the drafts that feedback has added.
	Comments      []AddedComment `json:"comments,omitempty"`
	CommentsCount int            `json:"comments_count,omitempty"`
	Review        Review         `json:"review,omitempty"`
	InProgress    bool           `json:"in_progress,omitempty"`
	Note          string         `json:"note,omitempty"`
	Warnings      []string       `json:"warnings"`
	// RetryAfter is how long the forge has asked to be left alone.
	RetryAfter time.Duration `json:"-"`
}

// Failed reports whether the call was refused.
func (p *Published) Failed() bool { return p.Refused != "" }

// A RemoteCheck is one of a pull request's. Its State is passed, failed, pending or skipped.
type RemoteCheck struct {
	Name  string `json:"name"`
	State string `json:"state"`
	URL   string `json:"url,omitempty"`
}

// An AddedComment is a draft, with the task that has it.
type AddedComment struct {
	TaskID string `json:"task_id"`
	Comment
}
