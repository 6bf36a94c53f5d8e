package state

import (
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Preparation is what a task's folder was given besides its tracked files.
type Preparation struct {
	// HasSetup says that the repository had a setup command or a checkout hook for the folder, which may change Base.
	HasSetup bool `json:"setup,omitempty"`
}

// CarrySetup takes in what a later setup changed. base and work both have it, so it is not the task's work.
func (t *Task) CarrySetup(base, work worktree.Point, included []task.Path) error {
	if err := t.needFolder("run setup again", Ready); err != nil {
		return err
	}
	w := t.Worktree
	w.PendingBase, w.Work, w.Included = base, work, included
	return nil
}
