//go:build unix

package merge

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestUndoRewindsRevertsOrReverses(t *testing.T) {
	w := newWorld(t)
	w.sh("echo mine >>docs/guide.md; git init -q --bare ../remote; git remote add origin ../remote")
	r := w.work(edit(1, "task") + "rm src/b.txt; touch new; git add -A; git commit -qm agent")
	w.refusesMerge(r.TaskID, undo, task.RefusedEmpty)
	contains(t, "with a strategy", w.failure(r.TaskID, undo, apply), "strategy: ")
	const files, history = "git status --short; ls . src; cat src/a.txt", "git rev-list --first-parent --count HEAD"
	before := w.sh(files)
	for _, step := range []struct {
		how           args
		then, commits string
	}{
		{nil, "true", "1"}, {keepCommits, "true", "1"}, {apply, "true", "1"},
		{nil, "git push -q origin main", "3"},
		{keepCommits, "git commit -q --allow-empty -m later", "6"},
	} {
		w.land(r.TaskID, step.how)
		w.sh(step.then)
		w.undo(r.TaskID)
		same(t, fmt.Sprint(step), w.sh(files)+w.sh(history), before+step.commits)
		same(t, "what is pending", w.pending(r.TaskID), 3)
	}

	w.land(r.TaskID)
	w.sh(edit(1, "user"))
	w.refusesMerge(r.TaskID, undo, task.RefusedDirtyOverlap, "src/a.txt")
	w.sh("git commit -qm user src/a.txt")
	w.refusesMerge(r.TaskID, undo, task.RefusedConflict, "src/a.txt")
}

func TestUndoSaysWhatItCouldNotTakeBack(t *testing.T) {
	w := newWorld(t)
	id := w.work("touch new").TaskID
	w.land(id)
	w.sh("git reset -q --hard HEAD~")
	dropped := w.undo(id)
	contains(t, "warnings", lines(dropped.Warnings)+"|"+dropped.Commit+"|", "revert them there||")
	w.land(id, apply)
	w.sh("git add -A")
	contains(t, "warnings", lines(w.undo(id).Warnings), "staged: new")
}

func TestAnUndoLeavesTagsAndSpeaksOfOtherBranches(t *testing.T) {
	w := newWorld(t)
	tagged := w.work("touch tagged").TaskID
	w.land(tagged)
	w.sh("git tag v1")
	w.undo(tagged)
	same(t, "the tag is in the branch's history", w.sh("git tag --merged main; git ls-files tagged"), "v1")

	published := w.work("touch published").TaskID
	w.sh("git merge -q " + w.land(published, publish).Target)
	contains(t, "the warnings", lines(w.undo(published).Warnings), "stays on main")
}

func TestAnUndoWithARevisionTakesBackOnlyThatLanding(t *testing.T) {
	w := newWorld(t)
	first := w.work("touch one")
	w.land(first.TaskID)
	second := w.work("touch two", args{"continue_task": first.TaskID})
	w.land(first.TaskID)
	w.refusesMerge(first.TaskID, args{"undo": true, "revision": first.Revision}, task.RefusedStaleRevision)
	same(t, "undone", w.merge(first.TaskID, undo, args{"revision": second.Revision[:7]}).Undone, true)
	same(t, "what is left", []bool{w.has("one"), w.has("two")}, []bool{true, false})
}
