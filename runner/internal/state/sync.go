package state

import "github.com/coppice/coppice/worktree"

// A Sync is the task with its target's changes merged in.
type Sync struct {
	PendingBase, Work worktree.Point
	Head              worktree.CommitID
	// Tip is the target's commit.
	Tip          worktree.Point
	Dependencies []Dependency
	Destination  Destination
	Conflicts    []Conflict
	Addition     worktree.CommitID
}

// BeginSync records a sync before its files are written, since files that were ahead of the
// record would pass for the agent's work. An absent folder will be made from the new Work.
func (t *Task) BeginSync(s Sync) error {
	if err := t.needPhase("sync", Preparing); err != nil {
		return err
	}
	if err := t.needFolder("sync", Ready, Absent); err != nil {
		return err
	}
	w := t.Worktree
	w.Dependencies, w.Synced.Tip, w.Synced.Addition, w.Destination = s.Dependencies, s.Tip, s.Addition, s.Destination
	if s.PendingBase == w.PendingBase {
		return nil // there is nothing to write
	}
	w.PendingBase, w.Work, w.Head, w.Synced.Ever = s.PendingBase, s.Work, s.Head, true
	w.Synced.Conflicts = s.Conflicts
	if w.Folder == Ready {
		w.Folder = Syncing
	} else {
		t.Turn().Before = worktree.Point{}
	}
	return nil
}

// CompleteSync notes that the folder holds Work, which is what the turn starts from.
func (t *Task) CompleteSync() error {
	if err := t.moveFolder(Ready, Syncing); err != nil {
		return err
	}
	t.Turn().Before = t.Worktree.Work
	return nil
}
