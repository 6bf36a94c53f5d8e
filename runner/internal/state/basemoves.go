package state

import "github.com/coppice/coppice/worktree"

// A BasePosition is a pending base, with the user's commit that it rests on if that is not the task's origin.
type BasePosition struct {
	PendingBase worktree.Point `json:"pending"`
	Tip         worktree.Point `json:"tip,omitzero"`
}

// BaseMoves says how the pending base has moved with the agent's own merges, rebases and resets.
type BaseMoves struct {
	// The base is always worked out from From, which fits the commit FromHead, so that it can go back exactly. To is
	// the outcome. Once a landing or a sync has moved the base on from To, the next move starts from there.
	From     BasePosition      `json:"from,omitzero"`
	FromHead worktree.CommitID `json:"from_head,omitempty"`
	To       BasePosition      `json:"to,omitzero"`
	// Tips are the commits from elsewhere whose changes To has and From lacks. Earlier are those that From has.
	Tips    []worktree.CommitID `json:"tips,omitempty"`
	Earlier []worktree.CommitID `json:"earlier,omitempty"`
	// Unapplied are those that HEAD was reset to without their files.
	Unapplied []worktree.CommitID `json:"unapplied,omitempty"`
	// Picked are the target's commits that the agent cherry-picked, oldest first.
	Picked []worktree.CommitID `json:"picked,omitempty"`
	// OffTarget says that the target lacked To's Tip.
	OffTarget bool `json:"off_target,omitempty"`
	// Merged says that the agent has merged such commits since FromHead, and MergedEarlier that it had before. No diff
	// shows a merge, so it waits for a decision until the task next lands.
	Merged        bool `json:"merged,omitempty"`
	MergedEarlier bool `json:"merged_earlier,omitempty"`
	// Coincides says that the task had itself made one of the changes in Tips. Finding that change in the files is
	// then no proof that the task still has those commits.
	Coincides bool `json:"coincides,omitempty"`
	// ByContent says that HEAD alone does not decide To, so it can change when only the files do.
	ByContent bool `json:"by_content,omitempty"`
	// Made has the commits that were made in the folder, wherever they have gone since. Copies are those of them
	// that a rebase or a cherry-pick made of someone else's.
	Made   []worktree.CommitID `json:"made,omitempty"`
	Copies []worktree.CommitID `json:"copies,omitempty"`
}

// BasePosition returns the worktree's present pending base, with the commit that it rests on.
func (w *Worktree) BasePosition() BasePosition {
	return BasePosition{PendingBase: w.PendingBase, Tip: w.Synced.Tip}
}

// HoldsMerge reports whether the agent has merged commits that the target lacked, since the task last landed.
func (f BaseMoves) HoldsMerge() bool { return f.Merged || f.MergedEarlier }

// Foreign returns the commits from elsewhere that the agent has brought into its files.
func (f BaseMoves) Foreign() []worktree.CommitID {
	return append(f.Earlier[:len(f.Earlier):len(f.Earlier)], f.Tips...)
}

// MoveBase gives the task the position that a capture found. ambiguous says that the files are as before, and
// make a change from there that they did not make from the last position.
func (t *Task) MoveBase(to BasePosition, ambiguous bool) error {
	if err := t.needFolder("move its base", Ready); err != nil {
		return err
	}
	if w := t.Worktree; to != w.BasePosition() {
		if ambiguous {
			w.AmbiguousRevision = w.Work.Tree
		}
		w.PendingBase, w.Synced.Tip, w.Ref.Of = to.PendingBase, to.Tip, ""
	}
	return nil
}

// RestsOffTarget reports whether the pending base has commits that the agent took in and the target lacked.
func (w *Worktree) RestsOffTarget() bool {
	return w.BaseMoves.OffTarget && w.BaseMoves.To == w.BasePosition()
}
