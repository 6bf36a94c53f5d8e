//go:build unix

package merge

import (
	"testing"

	"github.com/coppice/coppice/runner/task"
)

const untrackB = "git rm -q --cached src/b.txt; echo b.txt >>.gitignore; "

func TestUntrackingWithNoIgnoreRule(t *testing.T) {
	w := newWorld(t)
	w.sh("echo c >src/c.txt; git add -A; git commit -qm second; git tag start")
	id := w.work("git rm -rq --cached .").TaskID
	same(t, "after the index is emptied", w.pending(id), 0)
	w.next(id, "git reset -q start~")
	w.next(id, "git reset -q start; git mv src/c.txt moved; echo shim >src/c.txt", "moved", "src/c.txt")
	w.next(id, "git reset -q --hard start; git rm -q --cached src/b.txt; git commit -qm untrack", "src/b.txt")
	w.land(id, keepCommits)
	same(t, "after the merge", w.sh("git status --short; cat src/b.txt"), "?? src/b.txt\nb")
	w.next(id, "cat src/b.txt")
	w.undo(id)
	same(t, "after the undo", w.sh("git status --short; git ls-files src/b.txt"), "src/b.txt")
	w.next(id, "git add -A")
}

func TestUntrackingAroundTheUsersOwnChanges(t *testing.T) {
	w := newWorld(t)
	w.sh("echo carried >src/b.txt")
	id := w.work(untrackB).TaskID
	contains(t, "apply", lines(w.land(id, apply).Warnings), "run git rm --cached on: src/b.txt")
	same(t, "after apply", w.sh("git status --short; cat src/b.txt"), " M .gitignore\n M src/b.txt\ncarried")
	w.undo(id)
	w.sh("git add src/b.txt")
	w.refusesMerge(id, nil, task.RefusedDirtyOverlap, "src/b.txt")
	w.sh("git reset -q")
	w.land(id)
	same(t, "after the merge", w.sh("git status --short; git ls-files src; cat src/b.txt"), "src/a.txt\ncarried")
	w.sh("rm src/b.txt")
	w.undo(id)
	same(t, "an undo writes a file that has gone", w.sh("git status --short; cat src/b.txt"), "b")

	w.sh(untrackB)
	same(t, "a file that the user untracked", w.work("echo built >src/b.txt").FilesTouched, paths())
}
