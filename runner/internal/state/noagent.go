package state

import (
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Drop takes files or hunks out of the work, as the change between two pinned trees.
type Drop struct {
	From worktree.TreeID `json:"from"`
	To   worktree.TreeID `json:"to"`
	// Note tells the agent what was taken out.
	Note string `json:"note"`
}

// HasDrops reports whether anything was ever dropped from the work, also before it was forked.
func (t *Task) HasDrops() bool {
	return t.Source().Dropped != "" || slices.ContainsFunc(t.Turns, func(turn *Turn) bool { return turn.Drop != nil })
}

// Kind says who or what takes the turn.
func (turn *Turn) Kind() task.TurnKind {
	switch {
	case turn.Drop != nil:
		return task.DropTurn
	case turn.Lineage.NoAgent && turn.Sync:
		return task.SyncTurn
	case turn.Lineage.NoAgent && turn.Lineage.FromTurn != nil:
		return task.RewindTurn
	case turn.Lineage.NoAgent:
		return task.HandTurn
	case turn.Attached:
		return task.AttachTurn
	case turn.ReadOnly:
		return task.QuestionTurn
	}
	return task.EditTurn
}

// endWithoutAgent notes whether a turn with no agent did its job. It mends nothing, so if the work was unfinished, the
// result still says so.
func (t *Task) endWithoutAgent(result *task.Result) {
	turn := t.Turn()
	turn.Lineage.Applied = result.FinishedReason == task.Completed
	if last := t.LastEditTurn(); turn.Lineage.Applied && last != turn && last.Result.Failed() {
		result.FinishedReason = last.Result.FinishedReason
		result.Error = fmt.Sprintf("the work is still as unfinished as turn %d left it: %s",
			slices.Index(t.Turns, last)+1, last.Result.Error)
	}
}

// ChangesToTell returns the notes of the drops that the agent may not know of by the end of a turn, and whether it
// has missed a sync. It looks back to the agent's last successful turn or, for a new conversation, to the start.
func (t *Task) ChangesToTell(number int, newConversation bool) (dropped string, synced bool) {
	dropped = t.Source().Dropped
	for _, n := range t.AncestryOf(number) {
		switch turn := t.Turns[n-1]; {
		case turn.Drop != nil && turn.After.Tree != turn.Before.Tree:
			dropped += turn.Drop.Note
		case turn.Sync && turn.Lineage.Applied:
			synced = true
		case !newConversation && turn.Exec == "" && !turn.Attached && turn.Ran() && turn.Status() == task.Success:
			dropped, synced = "", false
		}
	}
	return dropped, synced
}

// LastWorkTurn is LastEditTurn, or a later one with no agent: the turn whose audit describes the work.
func (t *Task) LastWorkTurn() *Turn {
	last := t.LastEditTurn()
	for _, n := range slices.Backward(t.AncestryOf(len(t.Turns))) {
		if turn := t.Turns[n-1]; turn == last || turn.Lineage.Applied {
			return turn
		}
	}
	return last
}
