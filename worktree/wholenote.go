package worktree

import (
	"os"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/objects"
	"github.com/coppice/coppice/worktree/internal/pathset"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A note says where a commit's tree was when it was last seen whole in the archive: it lists the packs that the archive
// had, and the tree's loose objects. While those are all there, nobody need look at the whole tree again.

// mostLoose is how many loose objects a note may list. A note takes over the list of its parent's,
// with the objects that the commit replaces, so a long one has to be made afresh.
const mostLoose = 500

func (a Archive) wholeFile(commit CommitID) string { return a.path("whole", string(commit)) }

// noteWhole is a best effort: without the note, git looks at the whole tree again. ids must include each object of the
// tree that may be loose.
func (a Archive) noteWhole(reader *Reader, commit CommitID, ids []string) {
	loose := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool {
		return !reader.archived.IsLoose(id)
	})
	if len(loose) > mostLoose {
		_ = os.Remove(a.wholeFile(commit))
		return
	}
	note := strings.Join(slices.Concat(reader.archived.Packs(), loose), " ") + " ." // the end tells it from one cut short
	if was, _ := os.ReadFile(a.wholeFile(commit)); string(was) != note {
		_ = mkdir.All(a.path("whole"), 0o700)
		_ = os.WriteFile(a.wholeFile(commit), []byte(note), 0o600)
	}
}

// staysWhole reports whether a commit has a note, and the archive still has the commit and all that the note lists. If
// so, it returns the loose objects.
func (a Archive) staysWhole(reader *Reader, commit CommitID) (loose []string, whole bool) {
	note, _ := os.ReadFile(a.wholeFile(commit))
	listed, complete := strings.CutSuffix(string(note), ".")
	tree, _ := reader.findCommit(commit)
	if !complete || !reader.archived.Has(string(commit)) || !reader.archived.Has(string(tree)) {
		return nil, false
	}
	packs := pathset.New(reader.archived.Packs())
	for _, name := range strings.Fields(listed) {
		if objects.IsID(name) && reader.archived.IsLoose(name) {
			loose = append(loose, name)
		} else if !packs[name] {
			return nil, false
		}
	}
	return loose, true
}
