package store

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Version is the format of the records that this build writes. Raise it for any
// change that an older build would misread or drop, and migrate in Load.
const Version = 1

// A Record is all that is known of a task. While its last turn is unfinished
// only the supervisor writes it; after that, whoever holds the task's lock.
type Record struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Name    string    `json:"name,omitempty"`
	Created time.Time `json:"created"`
	// Cwd is the caller's folder, and Subdir the same from the repository's root.
	Cwd    string `json:"cwd"`
	Subdir string `json:"subdir,omitempty"`
	// Repo is the caller's checkout; nil outside git.
	Repo           *worktree.Repo `json:"repo,omitempty"`
	StreamFile     string         `json:"stream_file"`
	TranscriptFile string         `json:"transcript_file"`
	ConversationID string         `json:"conversation_id,omitempty"`
	// Counted is the conversation's usage, for the agents that give only that.
	Counted task.Usage  `json:"counted,omitzero"`
	Review  task.Review `json:"review"`
	Port    int         `json:"port,omitempty"`
	Batch   *Membership `json:"batch,omitempty"`
	// Worktree is nil for a task that runs in place.
	Worktree *Worktree `json:"worktree,omitempty"`
	Turns    []*Turn   `json:"turns"`
}

// A Worktree is a task's own checkout and the work done in it.
type Worktree struct {
	Path   string `json:"path"`
	Branch string `json:"branch,omitempty"`
	// Target is the branch to land on; "" if the task began on a detached HEAD.
	Target string `json:"target,omitempty"`
	// Origin is the user's commit that the task began from. Start is that with their
	// uncommitted work, and Base is Start with what setup changed.
	Origin worktree.Point `json:"origin"`
	Start  worktree.Point `json:"start"`
	Base   worktree.Point `json:"base"`
	// Dependencies are the tasks whose work is in Base too, and must land first.
	Dependencies []Dependency `json:"dependencies,omitempty"`
	// Pinned says that the caller named the base, so no uncommitted work is wanted.
	Pinned bool `json:"pinned,omitempty"`
	// Setup says that there is a setup command, so Base is unknown until HandedOut.
	Setup     bool `json:"setup,omitempty"`
	HandedOut bool `json:"handed_out"`
	// Pending is what diff, scope and merge compare with. Landings advance it.
	Pending worktree.Point `json:"pending"`
	// Work is the last snapshot, and Head what the agent had checked out then.
	Work   worktree.Point    `json:"work"`
	Head   worktree.CommitID `json:"head"`
	Aim    Aim               `json:"aim,omitzero"`
	Synced Synced            `json:"synced,omitzero"`
	// Ready is set while the folder is whole and has a baseline.
	Ready bool `json:"ready"`
	// Loose lists the nested repositories that hold work which Work cannot.
	Loose []task.Path `json:"loose,omitempty"`
	// Left lists commits that the agent made and moved off since the last landing.
	Left []worktree.CommitID `json:"left,omitempty"`
	// Untracked lists files of the user's commit that the agent took out of git, and that are now ignored.
	Untracked []task.Path `json:"untracked,omitempty"`
	// Halted names the git operation that the worktree was left in the middle of.
	Halted string `json:"halted,omitempty"`
	// Private lists all that .worktreeinclude has ever copied in. None may enter a tree.
	Private []task.Path `json:"private,omitempty"`
	// Kept lists what moved to the attic when the folder was removed.
	Kept     []task.Path `json:"kept,omitempty"`
	Landings []Landing   `json:"landings,omitempty"`
}

// An Aim is where the last merge tried to land, which is what a sync must match.
type Aim struct {
	Target string `json:"target,omitempty"`
	Apply  bool   `json:"apply,omitempty"`
}

// Synced is what the last sync left.
type Synced struct {
	// Ever is set once the files may hold conflict markers.
	Ever bool `json:"ever,omitempty"`
	// Unwritten is set until the worktree's files and HEAD have caught up.
	Unwritten bool `json:"unwritten,omitempty"`
	// Tip is the target's commit at the time.
	Tip worktree.Point `json:"tip,omitzero"`
}

// A Turn is one run of the agent.
type Turn struct {
	// Prompt is the start of it. The transcript has the whole.
	Prompt   string `json:"prompt"`
	ReadOnly bool   `json:"read_only,omitempty"`
	Exec     string `json:"exec,omitempty"`
	Sync     bool   `json:"sync,omitempty"`
	// Settings has absolute add_dirs, and an edit_scope that is relative to Cwd.
	Settings     task.Settings   `json:"settings"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	AutoApproved bool            `json:"auto_approved,omitempty"`
	Warnings     []string        `json:"warnings,omitempty"`
	// Protect is the repository's list as the turn began.
	Protect []string `json:"protect,omitempty"`
	// Writable is what a confined turn may write besides its worktree; nil if the
	// turn is not confined.
	Writable []string `json:"writable,omitzero"`
	// ReadOnlyBy is what holds a read-only turn's current back end.
	ReadOnlyBy task.Guard `json:"read_only_by,omitempty"`

	Status    task.Status `json:"status"`
	Entry     queue.Entry `json:"entry"`
	Family    proc.Family `json:"family"`
	Submitted time.Time   `json:"submitted"`
	Started   time.Time   `json:"started,omitzero"`
	// Opened says that an agent began its session, though it may have no process here.
	Opened bool `json:"opened,omitempty"`
	// Offset is where the turn begins in the stream file.
	Offset int64 `json:"offset"`
	// Before and After are the snapshots on either side of the turn.
	Before worktree.Point `json:"before,omitzero"`
	After  worktree.Point `json:"after,omitzero"`
	Result *task.Result   `json:"result,omitempty"`
	// Yield is what is known of the result from the start, until there is a Result.
	Yield task.Yield `json:"yield,omitzero"`
	// DiffLines is set for one of several attempts.
	DiffLines *int `json:"diff_lines,omitempty"`
	// Alert stands until it is acknowledged, and Alerts counts those that were raised.
	Alert  task.Alert `json:"alert,omitzero"`
	Alerts int        `json:"alert_count,omitempty"`
	// Asked says that a turn which was to edit changed nothing, and ended on a question.
	Asked bool `json:"asked,omitempty"`
}

// Ran reports whether an agent got to work on the turn.
func (t *Turn) Ran() bool { return t.Family.Leader.PID != 0 || t.Opened }

// Warn adds a warning, unless the turn has it already.
func (t *Turn) Warn(warning string) {
	if !slices.Contains(t.Warnings, warning) {
		t.Warnings = append(t.Warnings, warning)
	}
}

// Turn returns the latest turn.
func (r *Record) Turn() *Turn { return r.Turns[len(r.Turns)-1] }

// Decisive returns the turn that says whether the work is done. It passes over those that
// could not edit, such as a question that was asked afterwards: they neither finish the
// work nor spoil it.
func (r *Record) Decisive() *Turn {
	for _, turn := range slices.Backward(r.Turns) {
		if turn.Ran() && !turn.ReadOnly || turn.After.Tree != "" && turn.After.Tree != turn.Before.Tree {
			return turn
		}
	}
	return r.Turn()
}

// AgentSettings returns those of the last turn that was no --exec, which are empty if all were.
func (r *Record) AgentSettings() task.Settings {
	for _, turn := range slices.Backward(r.Turns) {
		if turn.Exec == "" {
			return turn.Settings
		}
	}
	return task.Settings{}
}

// WorkWritable returns Writable of the last editing turn, which also confines whatever runs
// that turn's files. It is nil if that turn was not confined.
func (r *Record) WorkWritable() []string {
	for _, turn := range slices.Backward(r.Turns) {
		if !turn.ReadOnly {
			return turn.Writable
		}
	}
	return nil
}

// Finished reports whether the latest turn has ended.
func (r *Record) Finished() bool { return r.Turn().Status.Finished() }

// Project identifies the repository, or the folder where there is none.
func (r *Record) Project() string {
	if r.Repo == nil {
		return r.Cwd
	}
	return r.Repo.CommonDir
}

// WorkDir is the folder that the agent runs in.
func (r *Record) WorkDir() string {
	if r.Worktree == nil {
		return r.Cwd
	}
	return filepath.Join(r.Worktree.Path, filepath.FromSlash(r.Subdir))
}

// InCheckout reports whether the task works in place, in the checkout at root.
func (r *Record) InCheckout(root string) bool {
	return r.Worktree == nil && r.Repo != nil && root != "" && r.Repo.Root == root
}

// CheckRepo returns an error if the task's repository has been moved or deleted.
func (r *Record) CheckRepo() error {
	if r.Repo == nil {
		return nil
	}
	if _, err := os.Stat(r.Repo.CommonDir); err != nil {
		return fmt.Errorf("the repository of %s is no longer at %s; move it back, or take the work from refs/coppice/%s/ in it", r.Label(), r.Repo.CommonDir, r.ID)
	}
	return nil
}
