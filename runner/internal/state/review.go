package state

import (
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// Review says what has become of the task's work. The first case that matches wins.
func (t *Task) Review() task.Review {
	w := t.Worktree
	switch {
	case w == nil:
		return task.NoReview
	case w.Discarded:
		return task.Discarded
	case t.Editing(), w.HasWork():
		return task.Pending
	case len(w.ActiveLandings()) > 0:
		return task.Merged
	case w.IgnoredOutput:
		return task.Pending
	}
	return task.NoReview
}

// HasWork reports whether the task holds anything that has not landed.
func (w *Worktree) HasWork() bool {
	return w.Work.Tree != w.PendingBase.Tree || w.HasWorkOutsideDiff() || w.BaseMoves.HoldsMerge() || w.awaitsSettling()
}

// awaitsSettling reports whether the work is as a sync left it, with a conflict. The task's side of that may be in no
// diff, since a file that it deleted has come back.
func (w *Worktree) awaitsSettling() bool {
	return slices.ContainsFunc(w.UnsettledConflicts(), func(c Conflict) bool { return c.AsSynced == w.Work.Tree })
}

// HasWorkOutsideDiff reports whether it holds, or may hold, work that no diff or merge has.
func (w *Worktree) HasWorkOutsideDiff() bool {
	return len(w.DirtyRepos) > 0 || len(w.OrphanedCommits) > 0 || w.Uncaptured
}

// MayExpire reports whether the task holds nothing that still waits for a decision. Until it is discarded, a merged
// task waits if it has commits that are in no diff, or ignored files that a later turn may have made. An edit to an
// included file waits even then.
func (t *Task) MayExpire() bool {
	switch w := t.Worktree; {
	case !t.Finished() || t.Review() == task.Pending:
		return false
	case w == nil:
		return true
	case len(w.EditedIncluded()) > 0:
		return false
	case t.GivenUp():
		return true
	default:
		return !w.HoldsCommitsOutsideDiff() && (!w.IgnoredOutput || !w.EditedSinceLanding)
	}
}

// Discard gives up the work of a task whose folder has been removed. A merged task stays merged.
func (t *Task) Discard() error {
	if err := t.needPhase("be discarded", Ended); err != nil {
		return err
	}
	if err := t.needFolder("be discarded", Absent); err != nil {
		return err
	}
	t.Worktree.Discarded, t.Worktree.EditedSinceLanding = t.Review() != task.Merged, false
	t.Worktree.DiscardedAtTurn = len(t.Turns)
	return nil
}

// Restore ends a discard, once the folder is there again.
func (t *Task) Restore() error {
	if err := t.needFolder("be restored", Ready); err != nil {
		return err
	}
	t.Worktree.Discarded, t.Worktree.DiscardedAtTurn = false, 0
	return nil
}

// EditTurns returns the turns that were allowed to edit.
func (t *Task) EditTurns() []*Turn {
	return slices.DeleteFunc(slices.Clone(t.Turns), func(turn *Turn) bool { return turn.ReadOnly })
}

// WasConfined reports whether any turn that could edit was confined.
func (t *Task) WasConfined() bool {
	return slices.ContainsFunc(t.EditTurns(), func(turn *Turn) bool { return turn.Writable != nil })
}

// LastEditTurn returns the turn whose outcome says whether the work is done. That is the last turn that changed files,
// or that ran and was allowed to. Turns that were rewound past do not count. If there is none, it is the last turn
// that was meant to edit.
func (t *Task) LastEditTurn() *Turn {
	for _, turn := range slices.Backward(t.TurnsTo(len(t.Turns))) {
		if turn.Ran() && !turn.ReadOnly && !turn.onlyLooked() || turn.After.Tree != "" && turn.After.Tree != turn.Before.Tree {
			return turn
		}
	}
	return t.lastAskedToEdit()
}

// lastAskedToEdit passes over a rewind that did not happen, and messages that no agent was started for. It returns
// the latest turn in a task that has only had questions.
func (t *Task) lastAskedToEdit() *Turn {
	edits := slices.DeleteFunc(t.EditTurns(), func(turn *Turn) bool {
		return turn.RewindPending() || len(turn.Messages) > 0 && turn.Phase == Ended && !turn.Ran()
	})
	if len(edits) > 0 {
		return edits[len(edits)-1]
	}
	return t.Turn()
}

// Rules are what a task's work is held to.
type Rules struct {
	Scope, Protect []string
	Check          string
	// Writable confines whatever runs the task's files, as it confined the agent; nil for no limit.
	Writable []string
}

// Rules returns those of the last turn that was allowed to edit, so that a question changes none.
func (t *Task) Rules() Rules {
	last := t.lastAskedToEdit()
	rules := Rules{Scope: last.Settings.EditScope, Protect: last.Protect}
	if !last.ReadOnly {
		rules.Check, rules.Writable = last.Settings.Verify, last.Writable
	}
	return rules
}

// UndoRevision returns the revision that an undo would take back: that of the last landing which stands, or in place
// that of a turn. It is "" if nothing can be undone now.
func (t *Task) UndoRevision() worktree.TreeID {
	if !t.Finished() {
		return ""
	} else if t.Worktree == nil {
		if number := t.TurnToUndo(); number > 0 {
			_, after := t.Turns[number-1].Ends()
			return after.Tree
		}
	} else if active := t.Worktree.ActiveLandings(); len(active) > 0 {
		return active[len(active)-1].BaseAfter.Tree
	}
	return ""
}

// onlyLooked reports whether a person took the turn and changed no file. That neither finishes the work nor spoils it.
func (turn *Turn) onlyLooked() bool {
	return turn.Attached && turn.After.Tree != "" && turn.After.Tree == turn.Before.Tree
}
