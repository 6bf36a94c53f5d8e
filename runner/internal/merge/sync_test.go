//go:build unix

package merge

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// resolve is an agent that keeps both sides.
const resolve = "grep -v -e '^<<<<<<<' -e '^=======' -e '^>>>>>>>' src/a.txt >resolved; mv resolved src/a.txt"

func TestThreeTasksFromADirtyCheckoutAllApply(t *testing.T) {
	w := newWorld(t)
	w.sh(edit(15, "carried") + "echo carried >untracked")
	first, second, third := w.work(edit(1, "first")), w.work(edit(1, "second")), w.work(edit(30, "third"))
	w.land(first.TaskID, apply)
	w.refusesMerge(second.TaskID, apply, task.RefusedConflict, "src/a.txt")
	synced := w.work("cat untracked; "+resolve, args{"continue_task": second.TaskID, "sync": true})
	same(t, "after the sync", fmt.Sprint(synced.Response, synced.FilesTouched), "carried[src/a.txt]")
	w.land(second.TaskID, apply)
	w.land(third.TaskID, apply)
	same(t, "the file", w.sh("grep '[a-z]' src/a.txt; git rev-list --count HEAD"), "second\nfirst\ncarried\nthird\n1")
}

func TestSyncKeepsCarriedFilesThatTheUserPutAway(t *testing.T) {
	w := newWorld(t)
	w.sh("echo carried >helper")
	r, applied := w.work(edit(1, "task")), w.work(edit(1, "applied"))
	w.sh("git stash -qu")
	w.land(applied.TaskID, apply)
	w.refusesMerge(r.TaskID, args{"target": "mistyped"}, task.RefusedNoTarget)
	same(t, "after the sync", w.work("cat helper; "+resolve, args{"continue_task": r.TaskID, "sync": true}).Response, "carried")
	w.land(r.TaskID, apply)
	same(t, "the file", w.sh("head -2 src/a.txt"), "task\napplied")
}

func TestASyncTakesInNoIncludedFileThatIsNoLongerIgnored(t *testing.T) {
	w := newWorld(t)
	w.sh("echo .env >.worktreeinclude; git add -A; git commit -qm include; echo secret >.env")
	id := w.work(": >.gitignore").TaskID
	w.land(id, args{"keep_worktree": true})
	same(t, "what the agent has", w.work("cat .env; touch new", args{"continue_task": id, "sync": true}).Response, "secret")
	w.land(id, apply)
	same(t, "the file under any ref", w.sh("git rev-list --all --objects | grep -c ' .env$' || true; cat .env"), "0\nsecret")
}
