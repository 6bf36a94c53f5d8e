package state

import (
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Untracking has the files that the agent took out of git and left on disk.
type Untracking struct {
	// Untracked lists them, sorted. Work lacks them, and Copies has them.
	Untracked []task.Path    `json:"untracked,omitempty"`
	Copies    worktree.Point `json:"untracked_copies,omitzero"`
	// WholeIndex is the stamp of the folder's index, if that was seen to lack no tracked file.
	WholeIndex string `json:"whole_index,omitempty"`
}

// UntrackedFiles is Untracked as plain paths.
func (u Untracking) UntrackedFiles() []string { return plain(u.Untracked) }

// UntouchedFiles is Untouched as plain paths.
func (l Landing) UntouchedFiles() []string { return plain(l.Untouched) }
