package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/coppice/coppice/worktree"
)

// A Lineage is where a turn's files and conversation came from, and where they stood at its end.
type Lineage struct {
	// Conversation is the one that the turn ended in, and Mark the agent's name for that point of it.
	Conversation string `json:"conversation,omitempty"`
	Mark         string `json:"mark,omitempty"`
	// Found is the worktree's files as the turn found them, before any sync.
	Found worktree.TreeID `json:"found,omitempty"`
	// End is the worktree as the turn left it.
	End *Checkpoint `json:"end,omitempty"`
	// FromTurn is the turn that this one is to start from, and Rewound says that the task has gone back there.
	FromTurn *int `json:"from_turn,omitempty"`
	Rewound  bool `json:"rewound,omitempty"`
	// KeepsConversation says that the task's conversation has nothing from after that turn.
	KeepsConversation bool `json:"keeps_conversation,omitempty"`
	// NoAgent says that the turn only rewinds, drops or syncs, and Applied that it has done so.
	NoAgent bool `json:"no_agent,omitempty"`
	Applied bool `json:"applied,omitempty"`
	// Source is set on the first turn of a fork.
	Source *Source `json:"source,omitempty"`
}

// RewindPending reports whether the turn was to start from an earlier one, and the task has not gone back there. If
// the turn ends so, its prompt and settings count for nothing.
func (turn *Turn) RewindPending() bool { return turn.Lineage.FromTurn != nil && !turn.Lineage.Rewound }

// A Checkpoint is all that a worktree needs to go back to some moment. Its commits were pinned then.
type Checkpoint struct {
	Destination
	PendingBase  worktree.Point `json:"pending"`
	Capture      Capture        `json:"capture"`
	Synced       Synced         `json:"synced,omitzero"`
	Dependencies []Dependency   `json:"dependencies,omitempty"`
	// Landings counts the landings and undos that there had been.
	Landings int `json:"landings,omitempty"`
}

// Checkpoint returns a checkpoint of the worktree as it is now. It leaves out what a rewind keeps as it is.
func (w *Worktree) Checkpoint() *Checkpoint {
	c := &Checkpoint{
		Destination: w.Destination, PendingBase: w.PendingBase, Capture: w.Capture, Synced: w.Synced,
		Dependencies: w.Dependencies, Landings: len(w.Landings),
	}
	was := &c.Capture
	was.BaseMoves.Made, was.BaseMoves.Copies, was.Own.Stash = nil, nil, nil
	was.Aside, was.OrphanedCommits, was.WholeIndex = nil, nil, ""
	// The folder's own refs lack a branch that is where the user's is.
	if w.BranchTip != "" && was.Own.Refs["refs/heads/"+w.Branch] == "" {
		was.Own = was.Own.WithBranch(w.Branch, w.BranchTip)
	}
	if was.Own.OnBranch != "" {
		was.Own = was.Own.WithBranch(was.Own.OnBranch, w.Head)
	}
	return c
}

// BeginWork records how the latest turn finds the folder.
func (t *Task) BeginWork(before worktree.Point) {
	hadFolder := func(turn *Turn) bool { return turn.Before.Tree != "" }
	if w := t.Worktree; w != nil && w.AtStart == nil && !slices.ContainsFunc(t.Turns, hadFolder) {
		w.AtStart = w.Checkpoint()
	}
	turn := t.Turn()
	turn.Before, turn.Lineage.Found = before, cmp.Or(turn.Lineage.Found, before.Tree)
}

// EditedBetweenTurns returns the files that each turn after one began with, if they had been changed since the turn
// before it ended.
func (t *Task) EditedBetweenTurns(after int) (trees []worktree.TreeID) {
	kept := t.AncestryOf(after)
	for _, number := range t.AncestryOf(len(t.Turns)) {
		found, left := t.Turns[number-1].Lineage.Found, t.CheckpointAt(t.TurnBefore(number))
		if !slices.Contains(kept, number) && found != "" && left != nil && t.Worktree.BeforeHooks(found) != left.Capture.Work.Tree {
			trees = append(trees, found)
		}
	}
	return trees
}

// CheckpointAt returns the worktree as of the end of a turn, where 0 is the start. It is nil if that is not known.
func (t *Task) CheckpointAt(number int) *Checkpoint {
	for ; number > 0; number = t.TurnBefore(number) {
		if turn := t.Turns[number-1]; turn.Before.Tree != "" {
			return turn.Lineage.End
		}
	}
	return t.Worktree.AtStart
}

// Checkpoints returns all that the task has.
func (t *Task) Checkpoints() []*Checkpoint {
	all := []*Checkpoint{t.Worktree.AtStart}
	for _, turn := range t.Turns {
		all = append(all, turn.Lineage.End)
	}
	return slices.DeleteFunc(all, func(c *Checkpoint) bool { return c == nil })
}

// TurnBefore returns the number of the turn that another carried on from.
func (t *Task) TurnBefore(number int) int {
	if l := t.Turns[number-1].Lineage; l.Rewound {
		return *l.FromTurn
	}
	return number - 1
}

// AncestryOf returns the numbers of the turns that lead to the end of one, oldest first. It lacks those that had been
// rewound past by then.
func (t *Task) AncestryOf(number int) (numbers []int) {
	for ; number > 0; number = t.TurnBefore(number) {
		numbers = append(numbers, number)
	}
	slices.Reverse(numbers)
	return numbers
}

// HistoryTo is AncestryOf with only the turns that were for an agent or a person.
func (t *Task) HistoryTo(number int) []int {
	return slices.DeleteFunc(t.AncestryOf(number), func(n int) bool {
		return t.Turns[n-1].Lineage.NoAgent || t.Turns[n-1].RewindPending()
	})
}

// TurnsTo returns the turns of HistoryTo.
func (t *Task) TurnsTo(number int) (turns []*Turn) {
	for _, n := range t.HistoryTo(number) {
		turns = append(turns, t.Turns[n-1])
	}
	return turns
}

// lastAgentTurn returns the last turn that took the conversation further, in the history up to one; or nil.
func (t *Task) lastAgentTurn(number int) *Turn {
	for _, turn := range slices.Backward(t.TurnsTo(number)) {
		if turn.Exec == "" && turn.Ran() {
			return turn
		}
	}
	return nil
}

// ConversationAt returns the conversation that stands for the history up to a turn, if the task is still in it.
func (t *Task) ConversationAt(number int) string {
	if t.lastAgentTurn(number) == t.lastAgentTurn(len(t.Turns)) {
		return t.ConversationID
	}
	return ""
}

// A ConversationPoint is the end of a turn in a conversation, which its agent can copy up to there.
type ConversationPoint struct {
	Backend      string `json:"backend"`
	Conversation string `json:"conversation"`
	Mark         string `json:"mark"`
}

// ConversationPointAt returns the point for the end of a turn. It is zero if the agent named none.
func (t *Task) ConversationPointAt(number int) ConversationPoint {
	switch turn := t.lastAgentTurn(number); {
	case turn == nil:
		return t.Source().Point
	case turn.Lineage.Conversation == "" || turn.Lineage.Mark == "":
		return ConversationPoint{}
	default:
		return ConversationPoint{turn.Settings.Backend, turn.Lineage.Conversation, turn.Lineage.Mark}
	}
}

// Rewind takes a worktree back to the checkpoint of the turn that its latest starts from. The folder must be absent,
// so that no kill can leave files of both times.
func (t *Task) Rewind(to *Checkpoint) error {
	if err := t.needFolder("be rewound", Absent); err != nil {
		return err
	}
	t.Worktree.goBack(to)
	lineage := &t.Turn().Lineage
	if lineage.Rewound = true; !lineage.KeepsConversation {
		t.ConversationID = ""
	}
	return nil
}

// RewindInPlace notes that the later turns have been taken out of the checkout, and the conversation that is left.
func (t *Task) RewindInPlace(conversation string) {
	t.ConversationID, t.Turn().Lineage.Rewound = conversation, true
}

// goBack keeps the stash, and the refs that the checkpoint does not have.
func (w *Worktree) goBack(to *Checkpoint) {
	now := w.Capture
	if to.Capture.Work.Tree == now.Work.Tree && to.PendingBase.Tree != w.PendingBase.Tree {
		w.AmbiguousRevision = now.Work.Tree
	}
	w.Destination, w.PendingBase, w.Synced, w.Dependencies = to.Destination, to.PendingBase, to.Synced, to.Dependencies
	w.Capture, w.Ref.Of = to.Capture, ""
	w.BaseMoves.Made, w.BaseMoves.Copies = now.BaseMoves.Made, now.BaseMoves.Copies
	w.Aside, w.OrphanedCommits, w.IgnoredOutput = now.Aside, now.OrphanedCommits, len(w.Kept) > 0
	w.Own = worktree.OwnRefs{Refs: map[string]worktree.CommitID{}, Stash: now.Own.Stash, OnBranch: to.Capture.Own.OnBranch}
	names := slices.Sorted(maps.Keys(to.Capture.Own.Refs))
	for name, commit := range now.Own.Refs {
		if len(worktree.Overlap([]string{name}, names)) == 0 { // git cannot have both a and a/b
			w.Own.Refs[name] = commit
		}
	}
	maps.Copy(w.Own.Refs, to.Capture.Own.Refs)
}
