//go:build linux

package e2e

import (
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func changed(diff *task.Diff) (changes []string) {
	for _, c := range diff.Changes {
		changes = append(changes, c.Status+" "+string(c.Path))
	}
	return changes
}

func TestCommitsThatTheAgentRebasesOntoAreNotItsWork(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.sh("echo carried >>docs/guide.md")
	c := w.serve()
	r := c.work("echo mine >src/mine; git add -A; git commit -qm mine", args{"edit_scope": []string{"src"}})
	id := r.TaskID
	w.sh("touch regretted; git add regretted; git commit -qm regretted")
	wait, open := w.gate()
	c.hold("git rebase -q main; touch src/more", wait, args{"continue_task": id})
	check := func(when string, want ...string) {
		t.Helper()
		diff := c.diff(id)
		same(t, "the diff "+when, changed(diff), want)
		same(t, "its violations", diff.ScopeViolations, paths())
		same(t, "the turn's diff "+when, changed(c.diff(id, args{"turn": 2})), []string{"added src/more"})
	}
	check("while it runs", "added src/mine", "added src/more")
	open()
	r = c.wait(id)
	same(t, "files_touched", r.FilesTouched, paths("src/mine", "src/more"))
	same(t, "scope_violations", r.ScopeViolations, paths())

	w.sh("git revert --no-edit HEAD; touch later; git add later; git commit -qm later")
	w.sh(`later=$(git rev-parse HEAD); cd "$(coppice path ` + id + `)"; git merge -q --no-edit "$later"`)
	check("after a merge by hand", "added src/mine", "added src/more")
	same(t, "the landing", c.land(id).Paths, paths("src/mine", "src/more"))
	same(t, "the reverted file", w.has("regretted"), false)
	same(t, "the work ref", w.sh("git diff --name-only main refs/coppice/"+id+"/work"), "")
}

func TestWhatSetupWroteStaysOutOfTheWorkThroughGitOperations(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.write(".coppice.toml", `setup = "echo installed >>src/b.txt; echo made >generated"`)
	w.sh("git add -A; git commit -qm setup; coppice trust")
	c := w.serve()
	id := c.work("touch mine; git add -A; git commit -qm mine").TaskID
	for name, script := range map[string]string{"a": "git rebase -q main", "b": "git merge -q --no-edit main"} {
		w.sh("touch " + name + "; git add -A; git commit -qm " + name)
		same(t, "after "+script, c.work(script, args{"continue_task": id}).FilesTouched, paths("mine"))
	}
	w.sh("git tag before")
	c.land(id, args{"strategy": "merge"})
	same(t, "the files in history", w.sh("git log --format= --name-only before.."), "mine")
}

func TestAFileThatTheAgentStopsTrackingStaysOnDisk(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.sh("touch carried")
	c := w.serve()
	r := c.work("git rm -q --cached src/b.txt; git rm -q src/a.txt; echo b.txt >>.gitignore; echo theirs >src/b.txt")
	id := r.TaskID
	w.write("src/b.txt", "edited\n")
	diff := c.diff(id)
	same(t, "the diff", changed(diff), []string{"modified .gitignore", "deleted src/a.txt", "deleted src/b.txt"})
	same(t, "its conflicts", diff.Conflicts, paths())
	for _, warnings := range [][]string{r.Warnings, diff.Warnings, c.land(id).Warnings} {
		contains(t, "the warnings", lines(warnings), "on disk: src/b.txt")
		lacks(t, "the warnings", lines(warnings), "a.txt")
	}
	const state = "git ls-tree -r --name-only HEAD src; git status --short; cat src/b.txt"
	same(t, "after the merge", w.sh(state), "?? carried\nedited")
	same(t, "an undo", c.merge(id, args{"undo": true}).Undone, true)
	same(t, "after the undo", w.sh(state), "src/a.txt\nsrc/b.txt\n M src/b.txt\n?? carried\nedited")

	w.sh("git commit -qam edited")
	r = c.work("cat src/b.txt; git ls-files src/b.txt", args{"continue_task": id, "sync": true, "verify": "true"})
	same(t, "the task's copy after a restore and a sync", r.Response, "theirs")
	c.land(id)
	same(t, "after the second merge", w.sh(state), "?? carried\nedited")
	r = c.work("test -e src/b.txt; touch new", args{"continue_task": id})
	same(t, "the next turn", r.FilesTouched, paths("new"))
	lacks(t, "its warnings", lines(r.Warnings), "stopped tracking")
}

func TestWhatAnAgentPullsInPlaceIsNotItsWork(t *testing.T) {
	w := newWorld(t)
	w.sh(`git clone -q . ../remote; git remote add origin ../remote; git checkout -qb side; touch side; git add side
		git commit -qm side; git checkout -q -; cd ../remote; touch pulled; git add pulled; git commit -qm pulled`)
	c := w.serve()
	r := c.run("touch mine; git add mine; git commit -qm mine; git pull -q --rebase origin main")
	same(t, "files_touched", r.FilesTouched, paths("mine"))
	lacks(t, "the note", r.AuditNote, "HEAD moved")
	c.merge(r.TaskID, args{"undo": true})
	same(t, "after an undo", w.sh("git status --short"), " D mine")

	r = c.run("git merge -q --no-edit side")
	same(t, "the merge of a local branch", r.FilesTouched, paths("side"))
	contains(t, "its note", r.AuditNote, "HEAD moved")
}
