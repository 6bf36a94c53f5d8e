package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Capture is what the last snapshot found in a task's folder.
type Capture struct {
	// Work is the snapshot, and Head what the agent had checked out then.
	Work worktree.Point    `json:"work"`
	Head worktree.CommitID `json:"head"`
	// BaseMoves is how the pending base came to fit Head.
	BaseMoves BaseMoves `json:"followed,omitzero"`
	// DirtyRepos lists the nested repositories that hold work which Work cannot.
	DirtyRepos []task.Path `json:"loose,omitempty"`
	// Own has the branches, tags and stash that were made in the folder.
	Own worktree.OwnRefs `json:"own,omitzero"`
	// Aside lists the commits of Own that neither Head nor the user has, and OrphanedCommits those of them that are
	// new since the last landing.
	Aside           []worktree.CommitID `json:"aside,omitempty"`
	OrphanedCommits []worktree.CommitID `json:"left,omitempty"`
	// IgnoredOutput says that the task made files which no merge takes, in the folder or in Kept.
	IgnoredOutput bool `json:"ignored_output,omitempty"`
	Untracking
	// GitOperation names the rebase or the like that the folder was left in the middle of.
	GitOperation string `json:"halted,omitempty"`
}

// SetOwn replaces Own and Aside.
func (c *Capture) SetOwn(own worktree.OwnRefs, aside []worktree.CommitID) {
	c.OrphanedCommits = slices.DeleteFunc(slices.Clone(aside), func(commit worktree.CommitID) bool {
		return slices.Contains(c.Aside, commit) && !slices.Contains(c.OrphanedCommits, commit)
	})
	c.Own, c.Aside = own, aside
}

// SetAside adds a branch whose commit is in no diff.
func (c *Capture) SetAside(branch string, commit worktree.CommitID) {
	if c.Own = c.Own.WithBranch(branch, commit); !slices.Contains(c.Aside, commit) {
		c.Aside = append(c.Aside, commit)
	}
}

// HoldsCommitsOutsideDiff reports whether the task has branches or stash entries that no landing would take.
func (w *Worktree) HoldsCommitsOutsideDiff() bool { return len(w.Aside) > 0 }

// NamesOutsideDiff names those branches, tags and stash entries.
func (w *Worktree) NamesOutsideDiff() (names []string) {
	for _, ref := range slices.Sorted(maps.Keys(w.Own.Refs)) {
		if slices.Contains(w.Aside, w.Own.Refs[ref]) {
			names = append(names, strings.TrimPrefix(ref, "refs/heads/"))
		}
	}
	for i := range w.Own.Stash {
		names = append(names, fmt.Sprintf("stash@{%d}", i))
	}
	return names
}

// Untracking has the files that the agent took out of git and left on disk.
type Untracking struct {
	// Untracked lists them, sorted. Work lacks them, and Copies has them.
	Untracked []task.Path    `json:"untracked,omitempty"`
	Copies    worktree.Point `json:"untracked_copies,omitzero"`
	// WholeIndex is the stamp of the folder's index, if that was seen to lack no tracked file.
	WholeIndex string `json:"whole_index,omitempty"`
}

// UntrackedFiles is Untracked as plain paths.
func (u Untracking) UntrackedFiles() []string { return plain(u.Untracked) }
