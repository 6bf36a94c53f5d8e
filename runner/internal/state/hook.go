package state

import (
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A HookEdit is the last change that a commit hook made to the work.
type HookEdit struct {
	// Revision is the work with that change.
	Revision worktree.TreeID `json:"revision"`
	Paths    []task.Path     `json:"paths"`
}

// TakeHookEdit makes a commit hook's change the work. A folder that is there must have it already.
func (t *Task) TakeHookEdit(work worktree.Point, paths []task.Path) error {
	if err := t.needPhase("take a hook's change", Ended); err != nil {
		return err
	}
	t.Worktree.Work, t.Worktree.HookEdit = work, HookEdit{Revision: work.Tree, Paths: paths}
	return nil
}
