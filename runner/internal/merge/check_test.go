//go:build unix

package merge

import (
	"fmt"
	"sync"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestTheCheckRunsOnTheMergedTree(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo 'greet() { :; }' >lib.sh; echo 'for f in call*; do . ./lib.sh; . ./$f; done' >check.sh; echo greet >call-1; git add -A; git commit -qm lib`)
	check := args{"verify": "sh -e check.sh"}
	renames, calls := w.work("echo 'hello() { :; }' >lib.sh; echo hello >call-1", check), w.work("echo greet >call-2", check)
	w.in(calls.Worktree.Path).sh("sh -e check.sh") // it passes alone
	same(t, "the first merge's check", *w.land(renames.TaskID).Verify, task.Verify{Command: "sh -e check.sh", Passed: true, ExitCode: new(0)})
	for _, how := range []args{nil, keepCommits, apply, {"dry_run": true}} {
		failed := w.refusesMerge(calls.TaskID, how, task.RefusedVerifyFailed).Verify
		contains(t, "output_tail", failed.OutputTail, "greet")
	}
	same(t, "worktrees", w.sh("git worktree list | grep -c ."), "2")
	w.work("echo hello >call-2", args{"continue_task": calls.TaskID, "sync": true}, check)
	same(t, "after a sync", w.land(calls.TaskID).Verify.Passed, true)
}

func TestMergesThatRaceAllLandAndEachWasChecked(t *testing.T) {
	const tasks = maxChecks + 3
	w := newWorld(t)
	check := args{"verify": "echo $(ls) >>" + w.path("../checked")}
	var ids []string
	for i := range tasks {
		ids = append(ids, w.work(fmt.Sprint("touch ", i)).TaskID)
	}
	var merging sync.WaitGroup
	for _, id := range ids {
		merging.Go(func() {
			if m, err := w.tryMerge(id, check); err != nil || !m.Merged {
				t.Errorf("not merged: %+v, %v", m, err)
			}
		})
	}
	merging.Wait()
	for i := range tasks {
		tree := w.sh(fmt.Sprintf("echo $(git ls-tree --name-only HEAD~%d | grep -v gitignore)", i))
		contains(t, "what was checked", "\n"+w.read("../checked"), "\n"+tree+"\n")
	}
}

func TestAMergeGivesUpOnATargetThatMovesDuringEveryCheck(t *testing.T) {
	w := newWorld(t)
	m := w.merge(w.work("touch new").TaskID, args{"verify": "git -C $COPPICE_CHECKOUT commit -q --allow-empty -m user"})
	same(t, "the refusal", m.Refused, task.RefusedBusy)
	same(t, "the user's commits, and nothing of the task's", w.sh("git rev-list --count HEAD; git ls-files new"), fmt.Sprint(1+maxChecks))
}

func TestACheckThatFailsBesideAnotherIsRunAgainAlone(t *testing.T) {
	w := newWorld(t)
	first, second := w.work("touch first").TaskID, w.work("touch second").TaskID
	w.sh("mkfifo ../taken ../collided")
	// The folder is a port that only one check can have. The first keeps it until the second has met that.
	dir := w.path("..")
	holds := args{"verify": "cd " + dir + "; if mkdir once; then mkdir port; echo >taken; cat collided; rmdir port; fi"}
	collides := args{"verify": "cd " + dir + "; test ! -e port || { echo >collided; exit 1; }"}
	var merging sync.WaitGroup
	merging.Go(func() {
		if m, err := w.tryMerge(first, holds); err != nil || !m.Merged {
			t.Errorf("not merged: %+v, %v", m, err)
		}
	})
	w.read("../taken")
	w.land(second, collides)
	merging.Wait()
}
