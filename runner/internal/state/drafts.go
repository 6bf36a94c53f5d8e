package state

import (
	"slices"
	"strconv"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// The limits on a task's drafts. Together they must fit in one prompt, on any agent.
const (
	maxDrafts     = 200
	maxDraftBytes = 100_000
)

// Drafts has a task's review comments until its agent takes them.
type Drafts struct {
	// Added counts all that there have been.
	Added    int     `json:"added"`
	Comments []Draft `json:"comments,omitempty"`
	// Taken has the keys of the feedback from pull requests that has been added.
	Taken []string `json:"taken,omitempty"`
	// Review is the last reviewer's task whose findings were added.
	Review string `json:"review,omitempty"`
}

// A Draft is a comment as it was made. Where its lines are now is worked out when it is read.
type Draft struct {
	task.Comment
	// Tree is the pinned tree that its place is in.
	Tree worktree.TreeID `json:"tree"`
}

// Add adds a draft, unless the same one is there, and returns its id.
func (d *Drafts) Add(draft Draft) (string, error) {
	size := len(draft.Text) + len(draft.Quote)
	for _, other := range d.Comments {
		if other.Place == draft.Place && other.Text == draft.Text && other.Tree == draft.Tree && other.Author == draft.Author {
			return other.ID, nil
		}
		size += len(other.Text) + len(other.Quote)
	}
	if len(d.Comments) >= maxDrafts || size > maxDraftBytes {
		return "", task.Invalid("", "the drafts would pass their limits of %d comments, and %d bytes with their quoted "+
			"lines", maxDrafts, maxDraftBytes).Advise("send or remove some first")
	}
	d.Added++
	draft.ID = "c" + strconv.Itoa(d.Added)
	d.Comments = append(d.Comments, draft)
	return draft.ID, nil
}

// Has reports whether there is a draft with this id.
func (d *Drafts) Has(id string) bool {
	return slices.ContainsFunc(d.Comments, func(c Draft) bool { return c.ID == id })
}

// Remove deletes those of the named drafts that are there.
func (d *Drafts) Remove(ids ...string) {
	d.Comments = slices.DeleteFunc(d.Comments, func(c Draft) bool { return slices.Contains(ids, c.ID) })
}
