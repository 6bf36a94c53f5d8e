//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestParallelWorktreesFromSeveralServers(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.sh("echo dirty >>src/b.txt; echo staged >docs/guide.md; git add docs; echo new >untracked")
	before, servers := w.fingerprint(), []*client{w.serve(), w.serve()}
	wait, open := w.gate()
	var starts []pending
	for i := range 8 {
		script := fmt.Sprintf("echo %[1]d >src/own-%[1]d; echo holding; %s", i, wait)
		starts = append(starts, servers[i%2].begin("general_task", isolated, args{"prompt": script, "background": true, "edit_scope": []string{"src"}}))
	}
	c, ids := servers[0], []string{}
	for i, p := range starts {
		ids = append(ids, decode[task.Handle](servers[i%2], p).TaskID)
		c.held(ids[i])
	}
	open()
	for i, report := range call[task.Waited](c, "wait_tasks", args{"task_ids": ids}).Tasks {
		same(t, "status", report.Status, task.Success)
		same(t, "files_touched", report.FilesTouched, paths(task.Path(fmt.Sprint("src/own-", i))))
		same(t, "scope_violations", report.ScopeViolations, paths())
		same(t, "audit_note", report.AuditNote, "")
	}
	same(t, "the checkout before any merge", w.fingerprint(), before)

	var merges []pending
	for i, id := range ids {
		merges = append(merges, servers[i%2].begin("merge_task", args{"task_id": id}))
	}
	for i, p := range merges {
		same(t, "merged", decode[task.Merge](servers[i%2], p).Merged, true)
	}
	same(t, "files", w.sh("cat src/own-* | tr -d '\n'"), "01234567")
	same(t, "status", w.sh("git status --short"), "M  docs/guide.md\n M src/b.txt\n?? untracked")
	same(t, "commits and worktrees", w.sh("git rev-list --count HEAD; git worktree list | grep -c ."), "9\n1")
}

func TestAWorktreeStartsFromHeadPlusUncommittedWork(t *testing.T) {
	w := newWorld(t)
	w.sh(`git switch -qc feature; echo unpushed >ahead; git add -A; git commit -qm ahead
		echo modified >src/b.txt; echo imported >src/new.txt; git rm -q docs/guide.md; echo secret >.env`)
	c := w.serve()
	r := c.work("cat ../ahead b.txt new.txt; ls -A ..; pwd; echo $PWD; git status --short; echo mine >mine", args{"cwd": "src"})
	dir := r.Worktree.Path + "/src"
	same(t, "what the agent saw", r.Response, "unpushed\nmodified\nimported\n.git\n.gitignore\nahead\nsrc\n"+dir+"\n"+dir+"\n?? new.txt")
	same(t, "cwd", r.Cwd, dir)
	same(t, "files_touched", r.FilesTouched, paths("src/mine"))
	same(t, "included_uncommitted", r.Worktree.IncludedUncommitted, true)
	same(t, "the base's parent", w.sh("git rev-parse "+r.Worktree.BaseCommit+"^"), w.sh("git rev-parse HEAD"))

	m := c.land(r.TaskID)
	same(t, "target", m.Target, "feature")
	same(t, "the commit", w.sh("git show --name-only --format=%an "+m.Commit), "Tester\n\nsrc/mine")
	contains(t, "warnings", lines(m.Warnings), "leaves out", "src/new.txt")
}

func TestTheBaseIsTakenWhenTheCallIsMade(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	c := w.serve()
	wait, open := w.gate()
	c.start(wait)
	w.write("src/b.txt", "at the call\n")
	queued := c.start("cat src/b.txt", isolated)
	w.write("src/b.txt", "later\n")
	open()
	same(t, "what the agent saw", c.wait(queued.TaskID).Response, "at the call")
}

func TestTheCheckoutsPathIsRewrittenToTheWorktrees(t *testing.T) {
	w, c := agyWorld(t)
	w.sh("ln -s repo ../link")
	link := w.dir + "/link"
	prompt := fmt.Sprintf("@write %s/src/one 1\n@write %s/docs/two 2\nNot %[1]s-2, %[1]s.git or /old%[1]s, but %[1]s.", w.repo, link)
	r := c.work(prompt, args{"cwd": link, "edit_scope": []string{w.path("src")}, "context_files": []string{w.path("src/b.txt")}})
	same(t, "files_touched", r.FilesTouched, paths("docs/two", "src/one"))
	same(t, "scope_violations", r.ScopeViolations, paths("docs/two"))
	same(t, "the checkout", w.sh("git status --short"), "")
	contains(t, "warnings", lines(r.Warnings), "prompt names the checkout", "edit_scope names", "context_files names")
	contains(t, "the prompt", w.lastAgyCall().Prompt,
		fmt.Sprintf("Not %s-2, %[1]s.git or /old%[1]s, but %s.", w.repo, r.Worktree.Path),
		"working in "+r.Worktree.Path, "Change only these paths", "worktree of your own", fmt.Sprintf("%q>\nb\n</file>", r.Worktree.Path+"/src/b.txt"))
}

func TestInPlaceAuditSeesDirtyAndCommittedFiles(t *testing.T) {
	w := newWorld(t)
	w.sh("echo dirty >>src/a.txt; echo theirs >untouched; git config status.showUntrackedFiles no")
	c := w.serve()
	r := c.run(`echo more >>src/a.txt; echo c >src/b.txt; git commit -qm b src/b.txt; mkdir other src2; echo x >other/new.txt; echo x >src2/a
		cp docs/guide.md ../saved; echo edited >docs/guide.md; cp ../saved docs/guide.md`, args{"edit_scope": []string{"src"}})
	same(t, "files_touched", r.FilesTouched, paths("other/new.txt", "src/a.txt", "src/b.txt", "src2/a"))
	same(t, "scope_violations", r.ScopeViolations, paths("other/new.txt", "src2/a"))
	w.sh("echo later >>src/b.txt")
	patch := c.diff(r.TaskID).Patch
	contains(t, "the patch", patch, "+more", "+c")
	lacks(t, "the patch", patch, "+dirty", "later")
	w.refusesMerge(c, r.TaskID, nil, task.RefusedInPlace)
	same(t, "discard", c.discard(r.TaskID).Refused, task.RefusedInPlace)
}

func TestRunsThatShareACheckoutSaySo(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	apart := c.work("echo w >landed")
	wait, open := w.gate()
	first := c.hold("echo 1 >first", wait)
	same(t, "the first run's warnings", first.Warnings, []string{})

	second := w.serve().run("echo 2 >second", args{"cwd": "src"})
	contains(t, "the second run's warnings", lines(second.Warnings), first.TaskID, "give each a worktree")
	contains(t, "the second run's audit_note", second.AuditNote, first.TaskID)
	same(t, "a worktree run's audit_note", c.work("true").AuditNote, "")
	c.land(apart.TaskID)
	open()
	contains(t, "the first run's audit_note", c.wait(first.TaskID).AuditNote, second.TaskID, "the merge of "+apart.TaskID)
	same(t, "a later run's audit_note", c.run("echo 3 >third").AuditNote, "")
}

func TestOutsideGitThereIsANoteInPlaceOfAnAudit(t *testing.T) {
	c := emptyWorld(t).serve()
	r := c.result(c.begin("general_task", args{"prompt": "touch x", "edit_scope": []string{"y"}}))
	contains(t, "the result", r.text, `"status":"success"`, "not in a git checkout")
	lacks(t, "the result", r.text, `"files_touched":`, `"scope_violations":`)
	contains(t, "diff_task", c.refusal("diff_task", args{"task_id": "latest"}), "outside git")
}

func TestAnAuditThatFailsIsNoSuccess(t *testing.T) {
	c := newWorld(t).serve()
	for _, script := range []string{`rm -rf "$PWD"`, "mkdir .GIT; echo x >.GIT/file"} {
		r := c.run(script, isolated)
		ended(t, r, task.Error, task.AuditFailed)
		same(t, "audit", r.Audit, nil)
	}
	contains(t, "the diff's warnings", lines(c.diff(c.list()[1].TaskID).Warnings), "could not be audited")
}

func TestLongListsAndAnswersAreCutAndCounted(t *testing.T) {
	c := newWorld(t).serve()
	r := c.work("for i in $(seq 1 250); do echo $i >f$i; done; seq 1 9999 #"+strings.Repeat("é", 300), args{"edit_scope": []string{"f1"}})
	same(t, "lists", fmt.Sprint(len(r.FilesTouched), r.FilesTouchedCount, len(r.ScopeViolations), *r.ScopeViolationsCount), "200 250 200 249")
	same(t, "texts", fmt.Sprint(len(r.Response), r.ResponseTruncated, len([]rune(r.Prompt))), "20000 true 200")
	same(t, "the answer's end", strings.HasSuffix(r.Response, "\n9999"), true)
}

func TestGitVariablesOfTheCallerReachNeitherGitNorTheAgent(t *testing.T) {
	w := newWorld(t)
	before := w.fingerprint()
	c := w.with("GIT_DIR="+w.path(".git"), "GIT_INDEX_FILE="+w.path(".git/index"), "GIT_WORK_TREE="+w.repo, "MY_TOKEN=hunter2").serve()
	r := c.work(`test "$MY_TOKEN"; echo x >new; git add new; git commit -qm new`)
	same(t, "files_touched", r.FilesTouched, paths("new"))
	same(t, "the checkout", w.fingerprint(), before)
	same(t, "state files with the environment", w.sh("grep -rl hunter2 "+w.state+" || true"), "")
}
