//go:build unix

package merge

import (
	"testing"

	"github.com/coppice/coppice/worktree"
)

func TestAVersionWalkGivesOnlyEachCommitsFilesAsChangesFromTheRoot(t *testing.T) {
	const file, link, none = "100644", "120000", "000000"
	change := func(path string, status byte, oldMode, oldID, newMode, newID string) []worktree.Change {
		return []worktree.Change{{Path: path, Status: status, OldMode: oldMode, OldID: oldID, NewMode: newMode, NewID: newID}}
	}
	walk := newVersionWalk("root")
	for _, c := range []struct {
		step, want []worktree.Change
		deletions  int
	}{
		{change("new", 'A', none, "0", file, "1"), change("new", 'A', none, "0", file, "1"), 0},
		{change("new", 'M', file, "1", file, "2"), change("new", 'A', none, "0", file, "2"), 0},
		{change("new", 'D', file, "2", none, "0"), change("new", unchanged, none, "0", none, "0"), 0},
		{change("old", 'D', file, "3", none, "0"), change("old", 'D', file, "3", none, "0"), 1},
		{change("old", 'A', none, "0", file, "4"), change("old", 'M', file, "3", file, "4"), 0},
		{change("old", 'T', file, "4", link, "5"), change("old", 'T', file, "3", link, "5"), 0},
		{change("old", 'T', link, "5", file, "3"), change("old", unchanged, file, "3", file, "3"), 0},
	} {
		same(t, "the changes", walk.advance("tree", c.step), c.want)
		same(t, "the deletions", len(walk.withDeletion(nil)), c.deletions)
	}
}
