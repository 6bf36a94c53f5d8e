// Package state is a task, its turns and its folder, as plain values with named transitions.
// A transition that is not allowed returns an error and changes nothing. store.Update is how
// one is made to last.
//
// The package does no I/O. From task, text, worktree, queue and proc it takes only types and
// pure functions.
package state

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Task is all that is known of one task. Its JSON keys are a stored format.
type Task struct {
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
	// ConversationUsage is the running total, for agents that report only that.
	ConversationUsage task.Usage  `json:"counted,omitzero"`
	Port              int         `json:"port,omitempty"`
	Batch             *Membership `json:"batch,omitempty"`
	// Worktree is nil for a task that runs in place.
	Worktree *Worktree `json:"worktree,omitempty"`
	// FirstFormat marks a task that the first release stored, until its work has moved to the state folder.
	FirstFormat bool      `json:"-"`
	Inbox       Inbox     `json:"inbox,omitzero"`
	Approvals   Approvals `json:"approvals,omitzero"`
	Drafts      Drafts    `json:"drafts,omitzero"`
	// Turns are only ever appended.
	Turns []*Turn `json:"turns"`
}

// A Membership is a task's part in a batch.
type Membership struct {
	ID          string `json:"id"`
	Size        int    `json:"size"`
	Concurrency int    `json:"concurrency,omitempty"`
	// AttemptOf is shared by the attempts at one task of the plan.
	AttemptOf string `json:"attempt_of,omitempty"`
	// DependsOn has every attempt of the tasks that the plan names.
	DependsOn   []string `json:"depends_on,omitempty"`
	StopOnError bool     `json:"stop_on_error,omitempty"`
}

// ErrIllegal is the error for a transition that the present state does not allow.
var ErrIllegal = errors.New("illegal transition")

// Validate returns an error for a task that no sequence of transitions leads to.
func (t *Task) Validate() error {
	if t.ID == "" || len(t.Turns) == 0 || t.Worktree != nil && t.Repo == nil {
		return errors.New("fields are missing")
	}
	for i, turn := range t.Turns {
		ended := turn.Phase == Ended
		if ended != (turn.Result != nil) || !ended && turn != t.Turn() {
			return fmt.Errorf("turn %d is %s, which does not fit its result or a later turn", i+1, turn.Phase)
		}
	}
	if t.Finished() && len(t.Inbox.Due()) > 0 {
		return errors.New("it has finished with messages waiting")
	}
	return nil
}

// Label is what messages call the task.
func (t *Task) Label() string {
	if t.Name == "" {
		return t.ID
	}
	return t.ID + " (" + t.Name + ")"
}

// Project identifies the repository, or the folder where there is none.
func (t *Task) Project() string {
	if t.Repo == nil {
		return t.Cwd
	}
	return t.Repo.CommonDir
}

// WorkDir is the folder that the agent runs in.
func (t *Task) WorkDir() string {
	if t.Worktree == nil {
		return t.Cwd
	}
	return filepath.Join(t.Worktree.Path, filepath.FromSlash(t.Subdir))
}

// InCheckout reports whether the task works in place, in the checkout at root.
func (t *Task) InCheckout(root string) bool {
	return t.Worktree == nil && t.Repo != nil && root != "" && t.Repo.Root == root
}

// AwaitsDependencies reports whether the task has yet to take in the work of those that it depends on.
func (t *Task) AwaitsDependencies() bool {
	return t.Batch != nil && len(t.Batch.DependsOn) > 0 && !t.Worktree.BaseFinal
}

// IDs returns the ids of tasks, in their order.
func IDs(tasks []*Task) (ids []string) {
	for _, t := range tasks {
		ids = append(ids, t.ID)
	}
	return ids
}
