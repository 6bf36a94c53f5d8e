package state

import (
	"cmp"
	"fmt"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Worktree is a task's own checkout and the work done in it. The work is what leads from
// PendingBase to Work. Both are pinned in the state folder, so it outlives the folder.
type Worktree struct {
	Path   string `json:"path"`
	Branch string `json:"branch,omitempty"`
	// BranchTip is where Coppice last put Branch in the user's repository.
	BranchTip worktree.CommitID `json:"branch_tip,omitempty"`
	// Ref is what the task's ref in the user's repository was last given.
	Ref WorkRef `json:"ref,omitzero"`
	Destination
	// Origin is the user's commit that the task began from. Start is that with their
	// uncommitted work, and Base is Start with its dependencies and what setup changed.
	Origin worktree.Point `json:"origin"`
	Start  worktree.Point `json:"start"`
	Base   worktree.Point `json:"base"`
	// BaseHead is the commit that the agent begins on: Base without the untracked files. Read it with FirstHead.
	BaseHead worktree.Point `json:"base_head,omitzero"`
	// Dependencies are the tasks whose work is in Base, and must land first.
	Dependencies []Dependency `json:"dependencies,omitempty"`
	// BaseNamed says that the caller named the base, so no uncommitted work is wanted.
	BaseNamed bool `json:"pinned,omitempty"`
	// HasSetup says that the repository had a setup command or a checkout hook for the folder, which may change Base.
	HasSetup bool `json:"setup,omitempty"`
	// BaseFinal is set once the folder has been ready. Base does not change after that.
	BaseFinal bool `json:"handed_out"`

	// PendingBase is what diff, scope and merge compare with. Landings and syncs advance it.
	PendingBase worktree.Point `json:"pending"`
	Capture
	// AmbiguousRevision is work whose base moved while its files did not, so that it has stood for two diffs.
	AmbiguousRevision worktree.TreeID `json:"ambiguous_revision,omitempty"`
	// Uncaptured says that an editing turn could not be audited, so the folder may be ahead of Work.
	Uncaptured bool `json:"uncaptured,omitempty"`
	// EditedSinceLanding says that an editing turn has ended since the last landing.
	EditedSinceLanding bool `json:"edited_since_landing,omitempty"`

	// Folder and Discarded have no keys of their own. Package store says how they are stored.
	Folder    Folder `json:"-"`
	Discarded bool   `json:"-"`
	// Included lists all that .worktreeinclude has ever copied in. None of it may enter a tree.
	Included []task.Path `json:"private,omitempty"`
	KeptFiles
	HookEdit HookEdit `json:"hook_edit,omitzero"`

	Synced   Synced    `json:"synced,omitzero"`
	Landings []Landing `json:"landings,omitempty"`
	// Publication is the id of the one that has its work, until the target does.
	Publication string `json:"publication,omitempty"`
	// AtStart is the worktree as its first turn found it.
	AtStart *Checkpoint `json:"at_start,omitempty"`
}

// A WorkRef is a commit in the user's repository that was made from the work Of.
type WorkRef struct {
	Of     worktree.TreeID   `json:"of"`
	Commit worktree.CommitID `json:"commit"`
}

// A Dependency is another task's change, from the tree Base to the tree Revision.
type Dependency struct {
	Task     string          `json:"task"`
	Base     worktree.TreeID `json:"base"`
	Revision worktree.TreeID `json:"revision"`
	// AddedSince, if set, replaces Base as the start of what the pending base has beyond the target.
	AddedSince worktree.TreeID `json:"added_since,omitempty"`
}

// Synced is what the last sync left.
type Synced struct {
	// Ever is set once the files may hold conflict markers.
	Ever bool `json:"ever,omitempty"`
	// Tip is the user's commit that the pending base rests on. The agent's own merges and rebases move it too.
	Tip worktree.Point `json:"tip,omitzero"`
	// Base is the commit that brought the target's changes into the agent's history.
	Base worktree.CommitID `json:"base,omitempty"`
	// Addition is the last commit by others on its published branch that it has taken in.
	Addition worktree.CommitID `json:"addition,omitempty"`
	// Conflicts are those that left no markers, and that nobody had settled by the last sync.
	Conflicts []Conflict `json:"conflicts,omitempty"`
}

// A Conflict has no markers to show it, as in a binary file. It stands for as long as Path is as in the tree AsSynced.
type Conflict struct {
	Path     task.Path       `json:"path"`
	AsSynced worktree.TreeID `json:"as_synced"`
	// TaskSide is the work before the sync; "" if the task had not touched Path, which the target renamed a file to.
	TaskSide worktree.TreeID `json:"task_side,omitempty"`
}

// Upstream is the user's commit that the task was last synced with, or else began from.
func (w *Worktree) Upstream() worktree.Point { return cmp.Or(w.Synced.Tip, w.Origin) }

// FirstHead is the commit that the agent began on. In the first release that was Base itself.
func (w *Worktree) FirstHead() worktree.Point { return cmp.Or(w.BaseHead, w.Base) }

// BaseIsUncommitted reports whether Base holds anything that the user has not committed.
func (w *Worktree) BaseIsUncommitted() bool { return w.Base.Tree != w.Origin.Tree }

// AtFirstBase reports whether the pending base has no landing, sync or dependency in it.
func (w *Worktree) AtFirstBase() bool { return w.PendingBase == w.Base && len(w.Dependencies) == 0 }

// SetBase chooses what the work starts from. It is allowed until the folder has been ready.
func (w *Worktree) SetBase(base, head worktree.Point, dependencies []Dependency) error {
	if w.BaseFinal {
		return fmt.Errorf("%w: the base cannot change once the agent has had the folder", ErrIllegal)
	}
	w.BaseHead, w.Dependencies = head, dependencies
	w.startFrom(base)
	return nil
}

func (w *Worktree) startFrom(base worktree.Point) {
	w.Base, w.PendingBase, w.Work = base, base, base
	w.Head = w.FirstHead().Commit
}
