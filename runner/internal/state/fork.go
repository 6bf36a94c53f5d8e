package state

import (
	"slices"

	"github.com/coppice/coppice/runner/task"
)

// A Source is what a fork knows of the task that it came from, which may have gone since.
type Source struct {
	Task string `json:"task"`
	Turn int    `json:"turn"`
	// Batch is the one that has the tasks which the work depends on.
	Batch string            `json:"batch,omitempty"`
	Point ConversationPoint `json:"point,omitzero"`
	// Dropped has the notes of the drops from its work.
	Dropped string `json:"dropped,omitempty"`
	// Titles say what its pending work is, for a commit's message.
	Titles []string `json:"titles,omitempty"`
}

// Source is zero for a task that is no fork.
func (t *Task) Source() Source {
	if source := t.Turns[0].Lineage.Source; source != nil {
		return *source
	}
	return Source{}
}

// DependencyBatch returns the batch that has the task's dependencies, or "".
func (t *Task) DependencyBatch() string {
	if t.Batch != nil {
		return t.Batch.ID
	}
	return t.Source().Batch
}

// Fork returns a new worktree at path, with what the task had at a checkpoint of one of its turns. It has none of
// the task's branches, landings or ignored files.
func (t *Task) Fork(number int, at Checkpoint, path string) (*Worktree, *Source) {
	w := t.Worktree
	fork := &Worktree{
		Path: path, Folder: Absent, Origin: w.Origin, Start: w.Start, Base: w.Base, BaseHead: w.BaseHead,
		BaseNamed: w.BaseNamed, BaseFinal: true, Included: w.Included,
	}
	fork.BaseMoves = w.BaseMoves
	at.Capture.Own.Refs, at.Capture.Own.OnBranch, at.Capture.DirtyRepos = nil, "", nil
	fork.goBack(&at)
	fork.AtStart = fork.Checkpoint()
	source := &Source{Task: t.ID, Turn: number, Batch: t.DependencyBatch(), Point: t.ConversationPointAt(number)}
	source.Dropped, _ = t.ChangesToTell(number, true)
	if fork.Work.Tree != fork.PendingBase.Tree {
		landed := slices.DeleteFunc(w.ActiveLandings(), func(l Landing) bool {
			return l.TurnsLanded > number || l.Strategy == task.StrategyBranch
		})
		for _, turn := range t.editsTo(number, landed) {
			if !turn.Sync {
				source.Titles = append(source.Titles, turn.title())
			}
		}
	}
	return fork, source
}
