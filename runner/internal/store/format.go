package store

import (
	"cmp"
	"encoding/json"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// Version is the format of the records and documents that this build writes. Raise it for any
// change that an older build would misread, and migrate in decode.
const Version = 1

// A record is a task as it is stored. The fields that it adds are derived from the task when it
// is written. Only a record from the first release, which has no phase or folder, is read by them.
type record struct {
	Version int `json:"version"`
	*state.Task
	// Review is also how a discard is stored.
	Review   task.Review     `json:"review"`
	Worktree *worktreeRecord `json:"worktree,omitempty"`
	Turns    []turnRecord    `json:"turns"`
}

type turnRecord struct {
	*state.Turn
	Status task.Status `json:"status"`
}

type worktreeRecord struct {
	*state.Worktree
	Ready  bool `json:"ready"`
	Synced struct {
		state.Synced
		Unwritten bool `json:"unwritten,omitempty"`
	} `json:"synced,omitzero"`
}

func encode(t *state.Task) []byte {
	r := record{Version: Version, Task: t, Review: t.Review()}
	for _, turn := range t.Turns {
		r.Turns = append(r.Turns, turnRecord{turn, turn.Status()})
	}
	if w := t.Worktree; w != nil {
		r.Worktree = &worktreeRecord{Worktree: w, Ready: w.Folder.Made()}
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
	t := r.Task
	for _, stored := range r.Turns {
		turn := cmp.Or(stored.Turn, &state.Turn{})
		turn.Phase = cmp.Or(turn.Phase, phaseOf(stored.Status))
		t.Turns = append(t.Turns, turn)
	}
	if r.Worktree != nil {
		t.Worktree = cmp.Or(r.Worktree.Worktree, &state.Worktree{})
		t.Worktree.Synced, t.Worktree.Discarded = r.Worktree.Synced.Synced, r.Review == task.Discarded
	}
	if err := t.Validate(); err != nil {
		return nil, r.Version, err
	}
	if t.Worktree != nil && t.Worktree.Folder == "" {
		r.inferFolder()
	}
	return t, r.Version, nil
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

// inferFolder fills in what the first release did not store, so that the task keeps its review.
func (r record) inferFolder() {
	t, w := r.Task, r.Task.Worktree
	switch {
	case !r.Worktree.Ready:
		w.Folder = state.Absent
	case r.Worktree.Synced.Unwritten:
		w.Folder = state.Syncing
	default:
		w.Folder = state.Ready
	}
	w.IgnoredOutput = len(w.Kept) > 0
	if r.Review == task.Pending && t.Finished() && !w.HasWork() {
		w.Uncaptured, w.IgnoredOutput = t.LastEditTurn().Unaudited(), true
	}
}
