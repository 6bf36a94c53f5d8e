package state

import (
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// KeptFiles is what a task has made that no landing holds, and whether the user still wants it.
type KeptFiles struct {
	// Kept lists the files that wait in the state folder while the task's folder is absent. An ignored
	// folder stands for what the task changed in it.
	Kept []task.Path `json:"kept,omitempty"`
	// KeptIgnored lists those of Kept that are only ignored files, which the user may have dropped.
	KeptIgnored []task.Path `json:"kept_ignored,omitempty"`
	// DiscardedAtTurn is how many turns the task had when it was last discarded, even as a merged task.
	// It is 0 if it never was, or has been restored since.
	DiscardedAtTurn int `json:"discarded_at_turn,omitempty"`
}

// KeepFiles notes what is about to move out of a folder that will be removed. ignored is a part of paths.
func (t *Task) KeepFiles(paths, ignored []task.Path) error {
	if err := t.needFolder("keep files", Ready, Syncing); err != nil {
		return err
	}
	t.Worktree.Kept, t.Worktree.KeptIgnored = paths, ignored
	return nil
}

// ReturnFiles notes that the kept files are in the folder again.
func (t *Task) ReturnFiles() error { return t.KeepFiles(nil, nil) }

// DropIgnored notes that the ignored files which were kept have been deleted.
func (t *Task) DropIgnored() error {
	if err := t.needFolder("drop its ignored files", Absent, Creating, Ready, Syncing); err != nil {
		return err
	}
	w := t.Worktree
	w.Kept = task.Paths(worktree.ApartFrom(plain(w.Kept), plain(w.KeptIgnored)))
	w.KeptIgnored, w.IgnoredOutput = nil, len(w.Kept) > 0
	return nil
}

// EditedIncluded returns the kept files that came from the user's checkout, or lie in a folder that did.
func (w *Worktree) EditedIncluded() []string { return w.AmongIncluded(plain(w.Kept)) }

// AmongIncluded returns the included files and folders that overlap paths.
func (w *Worktree) AmongIncluded(paths []string) []string {
	return worktree.Overlap(plain(w.Included), paths)
}

// GivenUp reports whether the user has discarded the task, even after it was merged, and has neither restored it
// nor let it edit since.
func (t *Task) GivenUp() bool {
	w := t.Worktree
	if w == nil || w.Discarded || w.DiscardedAtTurn == 0 {
		return w != nil && w.Discarded
	}
	later := t.Turns[min(w.DiscardedAtTurn, len(t.Turns)):]
	return !slices.ContainsFunc(later, func(turn *Turn) bool { return !turn.ReadOnly })
}

func plain(paths []task.Path) (names []string) {
	for _, path := range paths {
		names = append(names, string(path))
	}
	return names
}

// ForgetKept notes that some of the kept files will not come back to the folder.
func (w *Worktree) ForgetKept(paths []string) {
	gone := func(path task.Path) bool { return slices.Contains(paths, string(path)) }
	w.Kept, w.KeptIgnored = slices.DeleteFunc(w.Kept, gone), slices.DeleteFunc(w.KeptIgnored, gone)
}
