//go:build unix

package merge

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

const twoCommitsAndMore = `echo 1 >one; git add -A; git commit -qm 'Add one' --author 'Agent <agent@example.com>'
	echo 2 >two; git add -A; git commit -qm 'Add two'; echo 3 >three; git rev-parse HEAD`

func TestMergeKeepsTheAgentsCommits(t *testing.T) {
	w := newWorld(t)
	r := w.work(twoCommitsAndMore)
	w.sh("echo user >user; git add -A; git commit -qm 'By the user'")
	w.land(r.TaskID, keepCommits, args{"message": "Count"})
	same(t, "the first-parent line", w.sh("git log --first-parent --format=%s"), "Count\nBy the user\nfirst")
	same(t, "the side", w.sh("git log --format='%s, %an' HEAD^2 --not HEAD^"), "Count, Tester\nAdd two, Tester\nAdd one, Agent")
	same(t, "the agent's last commit", w.sh("git rev-parse HEAD^2^"), r.Response)
	same(t, "the files", w.sh("cat one two three user; git status --short"), "1\n2\n3\nuser")

	w.work("echo 4 >one; git commit -qam 'Change one'", args{"continue_task": r.TaskID})
	w.land(r.TaskID, keepCommits)
	same(t, "the second side", w.sh("git log --format=%s HEAD^2 --not HEAD^; git diff --name-only HEAD^; cat one"), "Change one\none\n4")
}

func TestCarriedAndIncludedFilesEnterNoCommit(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"commits": "git add -f .env; " + twoCommitsAndMore,
		"amends":  "echo 1 >one; git add -Af; git commit -q --amend -m 'Add one'; echo 2 >two; echo 3 >three",
		"resets":  "git reset -q HEAD~; echo 1 >one; git add one; git commit -qm 'Add one'; echo 2 >two; echo 3 >three; git add -Af; git commit -qm rest",
	} {
		for _, how := range []args{keepCommits, publish} {
			t.Run(fmt.Sprint(name, " ", how["strategy"]), func(t *testing.T) {
				w := newWorld(t)
				w.sh("echo private >carried; echo private >>src/b.txt; echo private >.env; echo .env >.worktreeinclude")
				m := w.land(w.work(script).TaskID, how)
				history := w.sh("git log -p -m --format=%s " + m.Commit)
				contains(t, "the history", history, "Add one", "b/three")
				lacks(t, "the history", history, "private", "Uncommitted", "worktreeinclude")
				contains(t, "warnings", lines(m.Warnings), "leaves out", "carried")
			})
		}
	}
}

func TestBranchPublishesAndLeavesTheCheckoutAlone(t *testing.T) {
	w := newWorld(t)
	r := w.work(edit(1, "task"), args{"name": "fix it"})
	w.sh(edit(1, "user") + "git commit -qam user; git branch taken")
	for _, name := range []string{"taken", "main", "a..b"} {
		w.refusesMerge(r.TaskID, args{"strategy": "branch", "branch": name}, task.RefusedNoTarget)
	}
	first := w.land(r.TaskID, publish)
	same(t, "the branch", first.Target+" "+w.sh("git rev-parse coppice/fix-it^"), "coppice/fix-it "+r.Worktree.BaseCommit)
	same(t, "the checkout", w.sh("git log -1 --format=%s; git status --short"), "user")

	w.work("echo more >more", args{"continue_task": r.TaskID})
	same(t, "a second landing's parent", w.sh("git rev-parse "+w.land(r.TaskID, publish).Commit+"^"), first.Commit)
	w.merge(r.TaskID, undo)
	w.merge(r.TaskID, undo)
	same(t, "branches after both are undone", w.sh("git branch --list 'coppice/*'"), "")

	w.sh("echo private >carried")
	own := w.work(twoCommitsAndMore, args{"branch": "topic"})
	w.refusesMerge(own.TaskID, args{"target": "topic"}, task.RefusedNoTarget)
	w.land(own.TaskID, publish, args{"keep_worktree": true})
	same(t, "its own branch", w.sh("git diff --name-only main topic; git rev-list --count main..topic"), "one\nthree\ntwo\n3")
	same(t, "what is pending", w.pending(own.TaskID), 0)
	w.refusesMerge(w.work("echo more >>carried").TaskID, publish, task.RefusedDirtyOverlap, "carried")
}

func TestPathsLandPartAndTheRestStaysPending(t *testing.T) {
	w := newWorld(t)
	r := w.work("touch src/x src2 docs/y; git add -A; git commit -qm all", args{"edit_scope": []string{"src"}})
	contains(t, "a path with nothing", w.failure(r.TaskID, args{"paths": []string{"sr"}}), "paths: ")
	m := w.land(r.TaskID, keepCommits, args{"paths": []string{"src/"}})
	same(t, "the first part", fmt.Sprint(m.Paths, m.Review, w.has(r.Worktree.Path)), "[src/x]pendingtrue")
	lacks(t, "the history", w.sh("git log -m --format= --name-only"), "docs/y", "src2")
	same(t, "what is pending", w.pending(r.TaskID), 2)
	w.refusesMerge(r.TaskID, nil, task.RefusedScope, "docs/y", "src2")
	m = w.land(r.TaskID, args{"allow_scope_violations": true, "message": "The rest\n\nSigned-off-by: T <t@example.com>"})
	same(t, "the rest", fmt.Sprint(m.Paths, m.Review), "[docs/y src2]merged")
	same(t, "trailers", w.sh("git log -1 --format='%(trailers:keyonly)'"), "Signed-off-by\nCoppice-Task")
}

func TestASquashAfterAnApplySaysWhatItLeavesOut(t *testing.T) {
	w := newWorld(t)
	r := w.work("echo 1 >applied")
	w.land(r.TaskID, apply)
	w.work("echo 2 >squashed", args{"continue_task": r.TaskID})
	contains(t, "warnings", lines(w.land(r.TaskID).Warnings), "leaves out: applied")
}

func TestAMergeSpeaksOfARenameThatItSplitsOrFollows(t *testing.T) {
	w := newWorld(t)
	id := w.work("mv src/a.txt moved").TaskID
	for chosen, behind := range map[string]string{"src": "moved", "moved": "src/a.txt"} {
		contains(t, "the warnings", lines(w.merge(id, args{"paths": []string{chosen}, "dry_run": true}).Warnings), "one end of a rename", behind)
	}
	same(t, "with both ends", w.merge(id, args{"paths": []string{"src", "moved"}, "dry_run": true}).Warnings, []string{})

	w.sh("echo mine >>src/a.txt")
	contains(t, "the warnings", lines(w.land(id, apply).Warnings), "src/a.txt", "followed a rename")
	same(t, "the user's edit", w.sh("tail -1 moved"), "mine")
}

func TestApplyMergesIntoWorkingFilesAndKeepsTheIndex(t *testing.T) {
	w := newWorld(t)
	w.sh(edit(10, "staged") + "git add -A; " + edit(20, "unstaged"))
	r := w.work(edit(1, "task") + "rm src/b.txt; echo x >run; chmod +x run; ln -s run link")
	w.sh(edit(30, "later"))
	w.refusesMerge(r.TaskID, nil, task.RefusedDirtyOverlap, "src/a.txt")

	index, head := w.read(".git/index"), w.sh("git rev-parse HEAD")
	same(t, "commit", w.land(r.TaskID, apply).Commit, "")
	same(t, "the index is unchanged", w.read(".git/index") == index, true)
	same(t, "HEAD", w.sh("git rev-parse HEAD"), head)
	same(t, "the files", w.sh("grep '[a-z]' src/a.txt; test -x run; test -L link; git status --short"),
		"task\nstaged\nunstaged\nlater\nMM src/a.txt\n D src/b.txt\n?? link\n?? run")
}
