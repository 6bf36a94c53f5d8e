//go:build unix

package merge

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestWorkOutlivesItsFolder(t *testing.T) {
	w := newWorld(t)
	deleted, gutted := w.work("echo 1 >one; git add -A; git commit -qm one"), w.work("echo 2 >two")
	w.sh(fmt.Sprintf("rm -rf %s %s/.git %[2]s/src; git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now", deleted.Worktree.Path, gutted.Worktree.Path))
	for _, r := range []*task.Result{deleted, gutted} {
		same(t, "changes", w.pending(r.TaskID), 1)
		w.land(r.TaskID)
	}
	same(t, "the files", w.sh("cat one two src/b.txt; git status --short"), "1\n2\nb")
}

func TestCommitsThatTheAgentMovedOffAreKept(t *testing.T) {
	w := newWorld(t)
	r := w.work("echo work >w; git add w; git commit -qm mine; git checkout -q HEAD~")
	same(t, "review", r.Review, task.Pending)
	contains(t, "warnings", lines(r.Warnings), "left-")
	w.discard(r.TaskID)
	w.sh("git gc -q --prune=now")
	folder := w.in(w.discard(r.TaskID, args{"restore": true}).Path)
	same(t, "the commit", folder.sh("git show $(git for-each-ref --format='%(refname)' 'refs/heads/left-*'):w"), "work")
}

func TestAFolderThatCoppiceDidNotMakeIsMovedAside(t *testing.T) {
	w := newWorld(t)
	r := w.work("touch x")
	w.discard(r.TaskID)
	w.write(r.Worktree.Path+"/saved-by-an-editor", "precious\n")
	contains(t, "warnings", lines(w.discard(r.TaskID, args{"restore": true}).Warnings), "found-")
	same(t, "the file", w.sh("cat ../state/records/*/found-*/saved-by-an-editor"), "precious")
}
