package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Landing is one change that a task made to the user's branch or files.
type Landing struct {
	Strategy task.Strategy `json:"strategy"`
	// Target is the branch that moved; "" if only files changed.
	Target string `json:"target,omitempty"`
	// NewTarget is the task's target from then on. An undo has none.
	NewTarget Destination `json:"new_target,omitzero"`
	// Settled lists the conflicts that the merge was told to settle the task's way.
	Settled []Conflict `json:"settled,omitempty"`
	// Checkout is where files were written; it has no Root if none were.
	Checkout worktree.Repo `json:"checkout"`
	// Untouched lists the files there that git stopped tracking, or tracks again, and that stayed on disk as they were.
	Untouched []task.Path `json:"untouched,omitempty"`
	// Undo says that it took back the last active landing.
	Undo bool `json:"undo,omitempty"`
	// Turn is the number of the turn that it took back instead, with those after it, in a task that runs in place.
	Turn int `json:"turn,omitempty"`
	// TurnsLanded counts the turns whose work had all landed with it. It is 0 if some work stayed pending.
	TurnsLanded int `json:"turns_landed,omitempty"`
	// Found says that nothing was written: gc found the work on the target.
	Found bool `json:"found,omitempty"`
	// Published is set if it came there by a publication.
	Published *PublishedAs `json:"published,omitempty"`
	// OntoUnchecked says that it landed in one move with the task beneath it, whose commit was not checked by itself.
	OntoUnchecked bool `json:"onto_unchecked,omitempty"`
	// From and To are the target before and after. Onto is what the work was merged
	// with, which differs from From where a branch was made or rewritten.
	Onto worktree.Point `json:"onto"`
	From worktree.Point `json:"from"`
	To   worktree.Point `json:"to"`
	// BaseBefore and BaseAfter are the task's pending base on either side, or the ends of Turn in reverse.
	BaseBefore worktree.Point `json:"pending_was"`
	BaseAfter  worktree.Point `json:"pending"`
}

// PublishedAs is what is kept of a publication once it has been merged.
type PublishedAs struct {
	Remote string `json:"remote"`
	Branch string `json:"branch"`
	URL    string `json:"url,omitempty"`
}

// CanLand returns the error that Land would, so that it can be known before anything is written.
func (t *Task) CanLand(l Landing) error {
	if err := t.needPhase("land", Ended); err != nil {
		return err
	}
	switch w := t.Worktree; {
	case w == nil && slices.Contains(t.TurnsToUndo(0), l.Turn):
	case w == nil:
		return fmt.Errorf("%w: %s cannot land, since it runs in place", ErrIllegal, t.ID)
	case l.BaseBefore != w.PendingBase:
		return fmt.Errorf("%w: the landing was planned from another pending base than %s has", ErrIllegal, t.ID)
	case l.Undo && len(w.ActiveLandings()) == 0:
		return fmt.Errorf("%w: %s has no landing to take back", ErrIllegal, t.ID)
	}
	return nil
}

// Land records a landing, or the undo of one.
func (t *Task) Land(l Landing) error {
	if err := t.CanLand(l); err != nil {
		return err
	}
	if t.Worktree == nil {
		t.AddTurnUndo(l)
	} else {
		t.Worktree.AddLanding(l)
	}
	return nil
}

// AddLanding is Land for one that has happened already, and so cannot be refused. It ends a discard.
func (w *Worktree) AddLanding(l Landing) {
	w.Landings = append(w.Landings, l)
	w.BaseMoves.Merged, w.BaseMoves.MergedEarlier = false, false
	w.PendingBase, w.OrphanedCommits, w.Destination = l.BaseAfter, nil, cmp.Or(l.NewTarget, w.Destination)
	w.Uncaptured, w.EditedSinceLanding, w.Discarded = false, false, false
}

// ActiveLandings returns the landings that have not been undone, oldest first.
func (w *Worktree) ActiveLandings() (active []Landing) {
	for _, l := range w.Landings {
		if l.Undo {
			active = active[:max(0, len(active)-1)]
		} else {
			active = append(active, l)
		}
	}
	return active
}

// HasUndone reports whether any landing has been taken back.
func (w *Worktree) HasUndone() bool { return len(w.ActiveLandings()) < len(w.Landings) }

// Parts returns all of the task's own work in order: each active landing, and then what is pending as one more.
func (w *Worktree) Parts() []Landing {
	return append(w.ActiveLandings(), Landing{BaseBefore: w.PendingBase, BaseAfter: w.Work})
}

// BranchLandings returns the latest active landings, as far back as they only went to a branch of the task's own.
func (w *Worktree) BranchLandings() []Landing {
	active := w.ActiveLandings()
	first := len(active)
	for first > 0 && active[first-1].Strategy == task.StrategyBranch {
		first--
	}
	return active[first:]
}

// UnsettledConflicts returns the conflicts without markers that no active landing has settled.
func (w *Worktree) UnsettledConflicts() []Conflict {
	conflicts := slices.Clone(w.Synced.Conflicts)
	for _, l := range w.ActiveLandings() {
		conflicts = slices.DeleteFunc(conflicts, func(c Conflict) bool { return slices.Contains(l.Settled, c) })
	}
	return conflicts
}

// UntouchedFiles is Untouched as plain paths.
func (l Landing) UntouchedFiles() []string { return plain(l.Untouched) }
