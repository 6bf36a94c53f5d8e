package state

import (
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A HookEdit is the last change that a commit hook made to the work.
type HookEdit struct {
	// Revision is the work with that change, and Before the work as the agent left it.
	Before   worktree.TreeID `json:"before"`
	Revision worktree.TreeID `json:"revision"`
	Paths    []task.Path     `json:"paths"`
}

// TakeHookEdit makes a commit hook's change the work. A folder that is there must have it already.
func (t *Task) TakeHookEdit(work worktree.Point, paths []task.Path) error {
	if err := t.needPhase("take a hook's change", Ended); err != nil {
		return err
	}
	w := t.Worktree
	w.Work, w.HookEdit = work, HookEdit{Before: w.BeforeHooks(w.Work.Tree), Revision: work.Tree, Paths: paths}
	return nil
}

// BeforeHooks returns a revision without what commit hooks last made of it.
func (w *Worktree) BeforeHooks(revision worktree.TreeID) worktree.TreeID {
	if revision == w.HookEdit.Revision {
		return w.HookEdit.Before
	}
	return revision
}
