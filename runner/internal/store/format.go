package store

import (
	"cmp"
	"encoding/json"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// Raise a version for any change that an older build would misread.
const (
	// Version is the format of documents.
	Version = 1
	// recordVersion is the format of records. In version 1 the work is under refs in the user's repository, and in
	// version 2 it is in the state folder. workspace.Upgrade moves it.
	recordVersion = 2
)

// A record is a task as it is stored: the task's own JSON, and the fields below.
type record struct {
	Version int `json:"version"`
	*state.Task
	// Review is derived as the record is written. It is read for one thing: whether the task is discarded.
	Review   task.Review     `json:"review"`
	Worktree *worktreeRecord `json:"worktree,omitempty"`
	Turns    []turnRecord    `json:"turns"`
}

type turnRecord struct {
	*state.Turn
	// Status is derived too. It is read only where the first release wrote it, and no phase.
	Status task.Status `json:"status"`
}

// A worktreeRecord stores the folder's state as three flags.
type worktreeRecord struct {
	*state.Worktree
	Creating bool `json:"creating,omitempty"`
	Ready    bool `json:"ready"`
	Synced   struct {
		state.Synced
		Unwritten bool `json:"unwritten,omitempty"`
	} `json:"synced,omitzero"`
}

func encode(t *state.Task) []byte {
	r := record{Version: recordVersion, Task: t, Review: t.Review()}
	if t.FirstFormat {
		r.Version = 1
	}
	for _, turn := range t.Turns {
		r.Turns = append(r.Turns, turnRecord{turn, turn.Status()})
	}
	if w := t.Worktree; w != nil {
		r.Worktree = &worktreeRecord{Worktree: w, Creating: w.Folder == state.Creating, Ready: w.Folder.Made()}
		r.Worktree.Synced.Synced, r.Worktree.Synced.Unwritten = w.Synced, w.Folder == state.Syncing
	}
	return text.JSON(r)
}

// decode returns the record's version even if the rest cannot be read.
func decode(data []byte) (_ *state.Task, version int, err error) {
	r := record{Task: &state.Task{}}
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, r.Version, err
	}
	t, firstRelease := r.Task, false
	t.FirstFormat = r.Version == 1
	for _, stored := range r.Turns {
		turn := cmp.Or(stored.Turn, &state.Turn{})
		if firstRelease = turn.Phase == ""; firstRelease {
			turn.Phase = phaseOf(stored.Status)
		}
		t.Turns = append(t.Turns, turn)
	}
	if stored := r.Worktree; stored != nil {
		w := cmp.Or(stored.Worktree, &state.Worktree{})
		w.Folder, w.Synced, w.Discarded = stored.folder(), stored.Synced.Synced, r.Review == task.Discarded
		t.Worktree = w
	}
	if err := t.Validate(); err != nil {
		return nil, r.Version, err
	}
	if firstRelease && t.Worktree != nil {
		inferWhyPending(t, r.Review)
		inferTarget(t.Worktree)
	}
	return t, r.Version, nil
}

func (w *worktreeRecord) folder() state.Folder {
	switch {
	case w.Ready && w.Synced.Unwritten:
		return state.Syncing
	case w.Ready:
		return state.Ready
	case w.Creating:
		return state.Creating
	}
	return state.Absent
}

func phaseOf(status task.Status) state.Phase {
	switch status {
	case task.Queued:
		return state.Queued
	case task.Running:
		return state.Running
	}
	return state.Ended
}

// inferWhyPending fills in what the first release did not store, so that no task which it called pending
// can expire.
func inferWhyPending(t *state.Task, review task.Review) {
	w := t.Worktree
	w.IgnoredOutput = len(w.Kept) > 0
	if review == task.Pending && t.Finished() && !w.HasWork() {
		w.Uncaptured, w.IgnoredOutput, w.EditedSinceLanding = t.LastEditTurn().Unaudited(), true, true
	}
}

// inferTarget takes the target from the last landing, which did not set it in the first release.
func inferTarget(w *state.Worktree) {
	for _, l := range w.ActiveLandings() {
		if l.Strategy != task.StrategyBranch {
			w.Target, w.TargetFiles = cmp.Or(l.Target, w.Target), l.Strategy == task.StrategyApply
		}
	}
}
