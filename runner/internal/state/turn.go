package state

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A Phase is where a turn stands:
//
//	queued -> preparing -> running <-> verifying
//	any of those -> auditing -> ended
type Phase string

// The phases.
const (
	Queued    Phase = "queued"
	Preparing Phase = "preparing"
	Running   Phase = "running"
	Verifying Phase = "verifying"
	Auditing  Phase = "auditing"
	Ended     Phase = "ended"
)

// A Turn is one run of the agent. With its task it has every setting of that run.
type Turn struct {
	// Prompt is the start of it. The transcript has the whole.
	Prompt   string `json:"prompt"`
	ReadOnly bool   `json:"read_only,omitempty"`
	Exec     string `json:"exec,omitempty"`
	Sync     bool   `json:"sync,omitempty"`
	// NewTarget is what the sync takes in place of the task's target, and makes the target.
	NewTarget Destination `json:"new_target,omitzero"`
	// Settings has absolute add_dirs, and an edit_scope that is relative to the task's Cwd.
	Settings     task.Settings   `json:"settings"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	AutoApproved bool            `json:"auto_approved,omitempty"`
	// ModelID is Settings.Model with any alias, label or default resolved.
	ModelID string `json:"model_id,omitempty"`
	// ReadOnlyBy is what keeps a read-only turn's present back end from writing.
	ReadOnlyBy task.Guard `json:"read_only_by,omitempty"`
	// Fallbacks is Settings.Fallback, resolved in the same way.
	Fallbacks []Fallback `json:"fallbacks,omitempty"`
	// Protect and RepoCommands are the repository's trusted settings as the turn began.
	Protect      []string `json:"protect,omitempty"`
	RepoCommands []string `json:"repo_commands,omitempty"`
	// Checks are those that the agent may run for itself: the task's and the repository's.
	Checks []string `json:"checks,omitempty"`
	// Writable is what a confined turn may write besides its worktree; nil if it is not confined.
	Writable []string `json:"writable,omitzero"`
	// TakesMessages is false for a recipe, and for a turn that the first release runs. Steerable says that a
	// message can join the turn.
	TakesMessages bool `json:"takes_messages,omitempty"`
	Steerable     bool `json:"steerable,omitempty"`
	// Messages has the ids of those that are its prompt.
	Messages []string `json:"messages,omitempty"`
	// FollowsOn says that it was added as the turn before it ended.
	FollowsOn bool `json:"follows_on,omitempty"`
	// RestartedBy, in a turn that repeats a skipped one, is the task whose further turn queued it.
	RestartedBy string `json:"restarted_by,omitempty"`
	// NotBefore is when the quota that it waits for comes back.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Attached says that a person takes the turn, in the agent's own interactive program.
	Attached bool    `json:"attached,omitempty"`
	Drop     *Drop   `json:"drop,omitempty"`
	Lineage  Lineage `json:"lineage,omitzero"`

	Phase     Phase       `json:"phase"`
	Entry     queue.Entry `json:"entry"`
	Family    proc.Family `json:"family"`
	Submitted time.Time   `json:"submitted"`
	Started   time.Time   `json:"started,omitzero"`
	// SessionOpened says that an agent began its session, though it may have no process here.
	SessionOpened bool `json:"opened,omitempty"`
	// Offset is where the turn begins in the stream file.
	Offset int64 `json:"offset"`
	// Before and After are the snapshots on either side of the turn.
	Before worktree.Point `json:"before,omitzero"`
	After  worktree.Point `json:"after,omitzero"`
	// Rebased, if the agent brought in commits from elsewhere, is Before with their changes.
	Rebased  worktree.Point `json:"rebased,omitzero"`
	Warnings []string       `json:"warnings,omitempty"`
	Result   *task.Result   `json:"result,omitempty"`
	// OthersEdits are the files that changed during a turn in place while its agent could not have written them.
	OthersEdits []task.Path `json:"others_edits,omitempty"`
	// Undone says that a turn in place was taken back. From that turn on, Before and After are then
	// the same, and AsRun has what they were.
	Undone bool  `json:"undone,omitempty"`
	AsRun  *Span `json:"as_run,omitempty"`
	// RecipeOutput is the part of the result that is known from the start. It moves there at the end.
	RecipeOutput task.RecipeOutput `json:"yield,omitzero"`
	// DiffLines is the size of the work, for one of several attempts.
	DiffLines *int `json:"diff_lines,omitempty"`
	// Alert stands until it is acknowledged, and Alerts counts those that were raised.
	Alert  task.Alert `json:"alert,omitzero"`
	Alerts int        `json:"alert_count,omitempty"`
	// Asked says that a turn which was to edit changed nothing, and ended on a question.
	Asked bool `json:"asked,omitempty"`
}

// A Fallback is a back end that carries a turn on if those before it are unavailable.
type Fallback struct {
	Backend    string     `json:"backend"`
	ModelID    string     `json:"model_id,omitempty"`
	ReadOnlyBy task.Guard `json:"read_only_by,omitempty"`
}

// Status is the turn's phase as callers see it.
func (turn *Turn) Status() task.Status {
	switch turn.Phase {
	case Queued:
		return task.Queued
	case Ended:
		return turn.Result.Status
	}
	return task.Running
}

// Ran reports whether an agent got to work on the turn.
func (turn *Turn) Ran() bool { return turn.Family.Leader.PID != 0 || turn.SessionOpened }

// Unaudited reports whether the turn ended with no snapshot of what it left.
func (turn *Turn) Unaudited() bool {
	return turn.Phase == Ended && turn.Before.Tree != "" && turn.After.Tree == ""
}

// Warn adds the warnings that the turn does not have yet.
func (turn *Turn) Warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(turn.Warnings, warning) {
			turn.Warnings = append(turn.Warnings, warning)
		}
	}
}

// Turn returns the latest turn.
func (t *Task) Turn() *Turn { return t.Turns[len(t.Turns)-1] }

// Finished reports whether the latest turn has ended.
func (t *Task) Finished() bool { return t.Turn().Phase == Ended }

// Editing reports whether a turn that may edit is under way.
func (t *Task) Editing() bool { return !t.Finished() && !t.Turn().ReadOnly }

// needPhase returns an error unless the latest turn is in one of the given phases.
func (t *Task) needPhase(transition string, allowed ...Phase) error {
	if phase := t.Turn().Phase; !slices.Contains(allowed, phase) {
		return fmt.Errorf("%w: %s cannot %s while its turn is %s", ErrIllegal, t.ID, transition, phase)
	}
	return nil
}

func (t *Task) enter(next Phase, from ...Phase) error {
	if err := t.needPhase("be "+string(next), from...); err != nil {
		return err
	}
	t.Turn().Phase = next
	return nil
}

// AddTurn queues the first turn, or a further one. A turn that may edit ends a discard.
func (t *Task) AddTurn(turn *Turn) error {
	if len(t.Turns) > 0 {
		if err := t.needPhase("take another turn", Ended); err != nil {
			return err
		}
	}
	turn.Phase = Queued
	t.Turns = append(t.Turns, turn)
	if t.Worktree != nil && !turn.ReadOnly {
		t.Worktree.Discarded = false
	}
	return nil
}

// Prepare starts a queued turn that has been given its slot.
func (t *Task) Prepare(now time.Time) error {
	if err := t.enter(Preparing, Queued); err != nil {
		return err
	}
	t.Turn().Started = now
	return nil
}

// Run gives the turn to the agent: at first, or again after a check.
func (t *Task) Run() error { return t.enter(Running, Preparing, Verifying) }

// Verify gives the agent's work to the task's check.
func (t *Task) Verify() error { return t.enter(Verifying, Running) }

// Audit begins the end of a turn, however far that came. It may be repeated, by whoever
// takes over from a supervisor that died.
func (t *Task) Audit() error {
	return t.enter(Auditing, Queued, Preparing, Running, Verifying, Auditing)
}

// End ends the turn with a result, whose status and review it fills in, and raises attention.
func (t *Task) End(result *task.Result) error {
	if err := t.enter(Ended, Auditing); err != nil {
		return err
	}
	turn := t.Turn()
	turn.Result, turn.RecipeOutput = result, task.RecipeOutput{}
	if w := t.Worktree; w != nil && !turn.ReadOnly {
		w.EditedSinceLanding, w.Uncaptured = true, w.Uncaptured || w.Folder.Made() && turn.Unaudited()
	}
	if result.FinishedReason == task.ConversationLost {
		t.ConversationID = ""
	}
	if turn.Lineage.NoAgent {
		t.endWithoutAgent(result)
	}
	result.Status, result.Review = result.FinishedReason.Status(), t.Review()
	result.Worktree, result.ConversationID = t.WorktreeInfo(), t.ConversationID

	changedNothing := result.Review == task.NoReview && turn.After.Tree == turn.Before.Tree
	turn.Asked = !turn.ReadOnly && changedNothing && strings.HasSuffix(result.Response, "?")
	switch {
	case turn.Lineage.Applied: // whoever asked for it is waiting, so only an earlier failure still wants attention
		if result.Failed() {
			turn.Alert = t.Turns[len(t.Turns)-2].Alert
		}
	case result.FinishedReason == task.Denied:
		turn.RaiseAlert(task.AttentionBlocked, "")
	case result.Failed():
		turn.RaiseAlert(task.AttentionFailed, "")
	case turn.Asked:
		turn.RaiseAlert(task.AttentionBlocked, "it ended on a question, and changed nothing")
	default:
		turn.RaiseAlert(task.AttentionCompleted, "")
	}
	return nil
}

// Supervised reports whether the turn raises attention.
func (turn *Turn) Supervised() bool {
	return turn.Settings.Supervise == nil || *turn.Settings.Supervise
}

// RaiseAlert asks for attention, if the turn is supervised.
func (turn *Turn) RaiseAlert(kind task.Attention, note string) {
	if turn.Supervised() {
		turn.Alert = task.Alert{Attention: kind, AttentionNote: text.Line(note, 200)}
		turn.Alerts++
	}
}

// Acknowledge clears the latest turn's attention.
func (t *Task) Acknowledge() error {
	t.Turn().Alert = task.Alert{}
	return nil
}

// HandOver gives a running turn to its next fallback, which later turns then inherit.
func (t *Task) HandOver() error {
	if err := t.needPhase("change back end", Running); err != nil {
		return err
	}
	fallbacks := t.Turn().Fallbacks
	if len(fallbacks) == 0 {
		return fmt.Errorf("%w: %s has no fallback left", ErrIllegal, t.ID)
	}
	*t = *t.OnFallback(fallbacks[0])
	turn := t.Turn()
	turn.Fallbacks, turn.Settings.Fallback = fallbacks[1:], turn.Settings.Fallback[1:]
	return nil
}

// OnFallback returns a copy of the task as it would be on another back end. The conversation and
// the choices that belong to the first agent are dropped; permissions carry over.
func (t *Task) OnFallback(f Fallback) *Task {
	copied, turn := *t, *t.Turn()
	copied.ConversationID, copied.Turns = "", append(slices.Clone(t.Turns[:len(t.Turns)-1]), &turn)
	turn.Exec, turn.ModelID, turn.ReadOnlyBy, turn.Steerable = "", f.ModelID, f.ReadOnlyBy, false
	set := &turn.Settings
	set.Backend, set.Model = f.Backend, f.ModelID
	set.Effort, set.Mode, set.Agent, set.Project = "", "", "", ""
	return &copied
}

// SharedCheckoutNote begins the audit note of a turn that had its checkout in common with another task or a merge.
const SharedCheckoutNote = "this checkout was shared with "
