package state

import (
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Folder is where a worktree's folder stands:
//
//	absent -> creating -> ready <-> syncing
//	any of those -> absent
//
// Only the files of a ready folder are the task's work.
type Folder string

// The states of a folder. While it is Syncing, its files are behind Work.
const (
	Absent   Folder = "absent"
	Creating Folder = "creating"
	Ready    Folder = "ready"
	Syncing  Folder = "syncing"
)

// Made reports whether the folder was completed, and has not been removed since.
func (f Folder) Made() bool { return f == Ready || f == Syncing }

// needFolder returns an error unless the task has a worktree whose folder is in one of the given states.
func (t *Task) needFolder(transition string, allowed ...Folder) error {
	if t.Worktree == nil {
		return fmt.Errorf("%w: %s cannot %s, since it runs in place", ErrIllegal, t.ID, transition)
	}
	if folder := t.Worktree.Folder; !slices.Contains(allowed, folder) {
		return fmt.Errorf("%w: %s cannot %s while its folder is %s", ErrIllegal, t.ID, transition, folder)
	}
	return nil
}

func (t *Task) moveFolder(next Folder, from ...Folder) error {
	if err := t.needFolder("make its folder "+string(next), from...); err != nil {
		return err
	}
	t.Worktree.Folder = next
	return nil
}

// BeginFolder notes that the folder is being made, so that half of one is never taken for the work.
func (t *Task) BeginFolder() error { return t.moveFolder(Creating, Absent) }

// CompleteFolder notes that the folder holds Work, and the files that .worktreeinclude gave it. The
// first time, base is the task's with what setup has changed.
func (t *Task) CompleteFolder(base worktree.Point, included []task.Path) error {
	if err := t.moveFolder(Ready, Creating); err != nil {
		return err
	}
	w := t.Worktree
	if !w.BaseFinal {
		w.startFrom(base)
	}
	w.BaseFinal, w.Included = true, included
	return nil
}

// RemoveFolder notes that the folder has gone. What is left of the work is Work and Kept.
func (t *Task) RemoveFolder() error {
	if err := t.moveFolder(Absent, Absent, Creating, Ready, Syncing); err != nil {
		return err
	}
	w := t.Worktree
	w.Uncaptured, w.IgnoredOutput = false, len(w.Kept) > 0
	return nil
}

// Capture makes a snapshot the task's work. Files that are new since a discard end that discard.
func (t *Task) Capture(c Capture) error {
	if err := t.needFolder("take a snapshot", Ready); err != nil {
		return err
	}
	w := t.Worktree
	if c.Work.Tree != w.Work.Tree {
		w.Discarded, w.DiscardedAtTurn = false, 0
	}
	w.Capture, w.Uncaptured = c, false
	return nil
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
