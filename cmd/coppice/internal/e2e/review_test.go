//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

var apply = args{"strategy": "apply"}

// edit is a command that replaces a line of src/a.txt, which counts from 1 to 30.
func edit(line int, text string) string {
	return fmt.Sprintf("sed '%ds/.*/%s/' src/a.txt >edited; mv edited src/a.txt; ", line, text)
}

func TestSquashIsAThreeWayMerge(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	top, bottom, rival := c.work(edit(1, "top")), c.work(edit(30, "bottom")+"git commit -qam mine"), c.work(edit(1, "rival"))
	w.sh(edit(15, "user") + "git commit -qam user")

	c.land(top.TaskID, args{"message": "Change the top\n\nBecause."})
	same(t, "the message", w.sh("git log -1 --format=%B"), "Change the top\n\nBecause.\n\nCoppice-Task: "+top.TaskID)
	m := c.land(bottom.TaskID)
	same(t, "the merge", fmt.Sprint(m.Commit, m.Paths, m.Review), fmt.Sprint(w.sh("git rev-parse HEAD"), paths("src/a.txt"), task.Merged))
	same(t, "the file", w.sh("grep '[a-z]' src/a.txt; git status --short; git rev-list --count HEAD"), "top\nuser\nbottom\n4")
	same(t, "its worktree is left", w.has(bottom.Worktree.Path), false)

	w.refusesMerge(c, rival.TaskID, nil, task.RefusedConflict, "src/a.txt")
	w.refusesMerge(c, rival.TaskID, apply, task.RefusedConflict, "src/a.txt")
	w.refusesMerge(c, top.TaskID, nil, task.RefusedEmpty)
}

func TestMergeLeavesTheUsersEditsAloneOrRefuses(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	misses := c.work("echo x >elsewhere")
	overlaps := map[task.Path]*task.Result{
		"src/a.txt": c.work(edit(1, "task")), "src/b.txt": c.work("rm src/b.txt"), "notes": c.work("echo task >notes"),
	}
	w.sh(edit(30, "unstaged") + "echo staged >src/b.txt; git add src/b.txt; echo untracked >notes")
	const state = "git status --short; git diff; git diff --cached; cat notes"
	before := w.sh(state)
	for path, r := range overlaps {
		contains(t, "error", w.refusesMerge(c, r.TaskID, nil, task.RefusedDirtyOverlap, path).Error, string(path), "apply")
	}
	c.land(misses.TaskID)
	same(t, "the user's edits", w.sh(state), before)
}

func TestMergeNeverOverwritesAnIgnoredFile(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	for obstacle, script := range map[task.Path]string{
		".env":      "echo task >.env; git add -f .env",
		"build/out": "echo a-file-where-the-user-has-a-folder >build",
		"x.log":     "mkdir x.log; echo a-folder-where-the-user-has-a-file >x.log/f; git add -f x.log",
	} {
		r := c.work(script)
		w.write(string(obstacle), "precious\n")
		w.refusesMerge(c, r.TaskID, nil, task.RefusedDirtyOverlap, obstacle)
		w.refusesMerge(c, r.TaskID, apply, task.RefusedDirtyOverlap, obstacle)
	}
}

func TestApplyMergesIntoWorkingFilesAndKeepsTheIndex(t *testing.T) {
	w := newWorld(t)
	w.sh(edit(10, "staged") + "git add -A; " + edit(20, "unstaged"))
	c := w.serve()
	r := c.work(edit(1, "task") + "rm src/b.txt; echo x >run; chmod +x run; ln -s run link")
	w.sh(edit(30, "later"))
	w.refusesMerge(c, r.TaskID, nil, task.RefusedDirtyOverlap, "src/a.txt")

	index, head := w.read(".git/index"), w.sh("git rev-parse HEAD")
	same(t, "commit", c.land(r.TaskID, apply).Commit, "")
	same(t, "the index is unchanged", w.read(".git/index") == index, true)
	same(t, "HEAD", w.sh("git rev-parse HEAD"), head)
	same(t, "the files", w.sh("grep '[a-z]' src/a.txt; test -x run; test -L link; git status --short"),
		"task\nstaged\nunstaged\nlater\nMM src/a.txt\n D src/b.txt\n?? link\n?? run")
}

func TestScopeViolationsNeedConsent(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("git mv docs/guide.md src/guide.md; git mv src/b.txt b.txt; git commit -qm moves", args{"edit_scope": []string{"src/**"}})
	same(t, "files_touched", r.FilesTouched, paths("b.txt", "docs/guide.md", "src/b.txt", "src/guide.md"))
	same(t, "the diff's violations", c.diff(r.TaskID).ScopeViolations, paths("b.txt", "docs/guide.md"))
	contains(t, "error", w.refusesMerge(c, r.TaskID, nil, task.RefusedScope, "b.txt", "docs/guide.md").Error, "src/**")
	c.land(r.TaskID, args{"allow_scope_violations": true, "keep_worktree": true})
	same(t, "its worktree is kept", w.has(r.Worktree.Path), true)
}

func TestUnfinishedWorkNeedsConsent(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.hold("echo half >half", forever, isolated).TaskID
	contains(t, "the live diff", c.diff(id).Patch, "+half")
	w.refusesMerge(c, id, nil, task.RefusedRunning)
	same(t, "discard", c.discard(id).Refused, task.RefusedRunning)
	c.cancel(id)
	w.refusesMerge(c, id, nil, task.RefusedUnfinished)
	c.land(id, args{"allow_unfinished": true})
	same(t, "the file", w.read("half"), "half\n")
}

func TestMergeIsTiedToTheRevisionThatWasReviewed(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("echo agent >src/new", args{"edit_scope": []string{"src"}})
	same(t, "the diff's revision", c.diff(r.TaskID).Revision, r.Revision)
	w.write(r.Worktree.Path+"/by-hand", "person\n")
	w.refusesMerge(c, r.TaskID, args{"revision": r.Revision}, task.RefusedStaleRevision)
	w.refusesMerge(c, r.TaskID, nil, task.RefusedScope, "by-hand")

	reviewed, before := args{"revision": c.diff(r.TaskID).Revision, "allow_scope_violations": true}, w.fingerprint()
	dry := c.merge(r.TaskID, reviewed, args{"dry_run": true})
	same(t, "a dry run", fmt.Sprint(dry.Merged, dry.Failed(), dry.Paths), "false false [by-hand src/new]")
	same(t, "the checkout after a dry run", w.fingerprint(), before)
	c.land(r.TaskID, reviewed)
	same(t, "the files", w.sh("cat by-hand src/new"), "person\nagent")
}

func TestTheTargetIsUpdatedWhereItLives(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	first, second := c.work("echo 1 >one"), c.work("echo 2 >two")
	w.sh("git switch -qc other")
	c.land(first.TaskID)
	w.sh("git worktree add -q ../linked main")
	c.land(second.TaskID)
	same(t, "this checkout", w.sh("git branch --show-current; ls; git status --short"), "other\ndocs\nsrc")
	same(t, "the linked one", w.in("../linked").sh("cat one two; git status --short"), "1\n2")
}

func TestAMergeWithNoClearTargetIsRefused(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	w.sh("git commit -q --allow-empty -m dropped")
	rewound := c.work("echo 1 >one")
	w.sh("git reset -q --hard HEAD^; git switch -q --detach")
	detached := c.work("echo 2 >two")
	for _, r := range []*task.Result{rewound, detached} {
		for _, target := range []args{nil, {"target": "missing"}, {"target": "--force"}, {"target": "main^"}} {
			w.refusesMerge(c, r.TaskID, target, task.RefusedNoTarget)
		}
		c.land(r.TaskID, args{"target": "main"})
	}
	same(t, "main", w.sh("git ls-tree --name-only main one two"), "one\ntwo")
}

func TestABusyCheckoutIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"merge":  "git merge side || true",
		"rebase": "git rebase side || true",
		"lock":   "touch .git/index.lock",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh("git switch -qc side; " + edit(1, "side") + "git commit -qam side; git switch -q main; " + edit(1, "main") + "git commit -qam main")
			c := w.serve()
			r := c.work("echo x >new")
			w.sh(script)
			w.refusesMerge(c, r.TaskID, nil, task.RefusedBusy)
		})
	}
}

func TestALandingThatFailsHalfWayIsRolledBack(t *testing.T) {
	w := newWorld(t)
	w.sh("echo 'z* filter=picky' >.gitattributes; git add -A; git commit -qm attributes; echo mine >>docs/guide.md")
	c := w.serve()
	r := c.work(edit(1, "task") + "rm src/b.txt; echo new >new; echo z >zzz")
	w.sh("git config filter.picky.clean cat; git config filter.picky.smudge false; git config filter.picky.required true")
	const state = "git rev-parse HEAD; git status --short; git diff; ls"
	before := w.sh(state)
	for _, strategy := range []args{nil, apply} {
		contains(t, "error", c.refusal("merge_task", args{"task_id": r.TaskID}, strategy), "picky")
		same(t, "the checkout", w.sh(state), before)
	}
	w.sh("git config filter.picky.smudge cat")
	c.land(r.TaskID)
}

func TestWorkOutlivesItsFolder(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	deleted, gutted := c.work("echo 1 >one; git add -A; git commit -qm one"), c.work("echo 2 >two")
	w.sh(fmt.Sprintf("rm -rf %s %s/.git %[2]s/src; git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now", deleted.Worktree.Path, gutted.Worktree.Path))
	for _, r := range []*task.Result{deleted, gutted} {
		same(t, "changes", c.diff(r.TaskID).ChangesCount, 1)
		c.land(r.TaskID)
	}
	same(t, "the files", w.sh("cat one two src/b.txt; git status --short"), "1\n2\nb")
}

func TestDiscardSavesFirstAndRestoreBringsItBack(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work(`echo 1 >committed; git add -A; git commit -qm agent; echo 2 >loose; echo 3 >run.log; mkdir build; echo 4 >build/out
		git init -q nested; echo 5 >nested/file`, args{"name": "job"})
	same(t, "ignored_touched", r.IgnoredTouched, paths("build/", "run.log"))
	w.write(r.Worktree.Path+"/by-hand", "6\n")
	before := w.fingerprint()
	d := c.discard("job")
	same(t, "the discard", fmt.Sprintf("%t %s %t", d.Discarded, d.Review, w.has(r.Worktree.Path)), "true discarded false")
	same(t, "the checkout", w.fingerprint(), before)
	same(t, "the ref", w.sh("git gc -q --prune=now; git show "+d.Ref+":loose "+d.Ref+":by-hand; git worktree list | grep -c ."), "2\n6\n1")
	w.refusesMerge(c, "job", nil, task.RefusedEmpty)

	for range 2 {
		c.discard("job")
		back := c.discard("job", args{"restore": true})
		same(t, "the restore", fmt.Sprint(back.Path, back.Review), fmt.Sprint(r.Worktree.Path, task.Pending))
		same(t, "the worktree", w.in(back.Path).sh("cat committed loose run.log build/out nested/file by-hand; git log -1 --format=%s; git status --short"),
			"1\n2\n3\n4\n5\n6\nagent\n?? by-hand\n?? loose\n?? nested/")
	}
}

func TestDiffDescribesEveryKindOfChange(t *testing.T) {
	w := newWorld(t)
	w.sh("git config diff.noprefix true; git config diff.external false; git config color.ui always")
	c := w.serve()
	r := c.work(`mv src/a.txt src/moved.txt; echo 31 >>src/moved.txt; chmod +x src/b.txt; rm docs/guide.md; ln -s x docs/guide.md
		printf 'a\0b' >binary; printf 'caf\351\n' >latin1; printf 'no newline\r\n\033[2J' >'tab	name'; rm .gitignore`)
	diff := c.diff(r.TaskID)
	same(t, "changes", diff.Changes, []task.Change{
		{Path: ".gitignore", Status: "deleted", Deleted: 3},
		{Path: "binary", Status: "added", Binary: true},
		{Path: "docs/guide.md", Status: "type_changed", Added: 1, Deleted: 1, OldMode: "100644", NewMode: "120000"},
		{Path: "latin1", Status: "added", Added: 1},
		{Path: "src/b.txt", Status: "modified", OldMode: "100644", NewMode: "100755"},
		{Path: "src/moved.txt", OldPath: "src/a.txt", Status: "renamed", Added: 1},
		{Path: "tab\tname", Status: "added", Added: 2},
	})
	same(t, "coppice diff", w.coppice("diff", r.TaskID).stdout, diff.Patch)
	same(t, "the patch applied", w.applied(diff.Patch), diff.Revision)

	some := c.diff(r.TaskID, args{"paths": []string{"src/", w.path("binary"), "*"}, "stat_only": true})
	same(t, "with paths and stat_only", fmt.Sprint(some.ChangesCount, some.Patch), "3")
}

// applied returns the tree that a patch makes of HEAD, in a clone that has none
// of the task's objects.
func (w *world) applied(patch string) string {
	w.t.Helper()
	w.write("../patch", patch)
	return w.sh("git clone -q --no-local . ../clone; cd ../clone; git apply --index --whitespace=nowarn ../patch; git write-tree")
}

func TestALargeDiffComesInPagesThatJoin(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work(`seq 1 110000 | sed 's/$/ "é" <tag>/' >big; yes é | head -40000 | tr -d '\n' >one-line
		mkdir many; for i in $(seq 1 400); do echo $i >many/$i; done`)
	var patch strings.Builder
	changes, revision := 0, ""
	for cursor, more := "", true; more; more = cursor != "" {
		page := c.result(c.begin("diff_task", args{"task_id": r.TaskID, "cursor": cursor}))
		if len(page.text) > 20_000 {
			t.Fatalf("a page of %d bytes", len(page.text))
		}
		patch.WriteString(page.fields["patch"].(string))
		changes, revision = changes+len(page.fields["changes"].([]any)), page.fields["revision"].(string)
		cursor, _ = page.fields["next_cursor"].(string)
		w.write(r.Worktree.Path+"/a-later-edit", cursor)
	}
	same(t, "changes", changes, 402)
	same(t, "over 2 MB", patch.Len() > 2_000_000, true)
	same(t, "the pages applied", w.applied(patch.String()), r.Revision)
	same(t, "the last page's revision", revision, r.Revision)
}

func TestCommitsThatTheAgentMovedOffAreKept(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("echo work >w; git add w; git commit -qm mine; git checkout -q HEAD~")
	same(t, "review", r.Review, task.Pending)
	contains(t, "warnings", lines(r.Warnings), "refs/coppice/"+r.TaskID+"/left-")
	c.discard(r.TaskID)
	same(t, "the commit", w.sh("git gc -q --prune=now; git show $(git for-each-ref --format='%(refname)' 'refs/coppice/*/left-*'):w"), "work")
}

func TestAFolderThatCoppiceDidNotMakeIsMovedAside(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("touch x")
	c.discard(r.TaskID)
	w.write(r.Worktree.Path+"/saved-by-an-editor", "precious\n")
	contains(t, "warnings", lines(c.discard(r.TaskID, args{"restore": true}).Warnings), "found-")
	same(t, "the file", w.sh("cat ../state/records/*/found-*/saved-by-an-editor"), "precious")
}

func TestARestoreThatWasCutShortIsFinished(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("git init -q nested; echo only-copy >nested/file")
	c.discard(r.TaskID)
	record, attic := w.read(w.recordFile(r.TaskID)), w.state+"/records/"+r.TaskID+"/attic"
	c.discard(r.TaskID, args{"restore": true})
	w.sh(fmt.Sprintf("mkdir -p %s/files; mv %s/nested %[1]s/files", attic, r.Worktree.Path))
	w.write(w.recordFile(r.TaskID), strings.Replace(record, `"ready":false`, `"ready":true`, 1))
	c.discard(r.TaskID)
	c.discard(r.TaskID, args{"restore": true})
	same(t, "the file", w.read(r.Worktree.Path+"/nested/file"), "only-copy\n")
}

func TestARollbackThatFailsBlocksOnlyWrites(t *testing.T) {
	w := newWorld(t)
	w.sh("echo 'z* filter=picky' >.gitattributes; echo old >zzz; git add -A; git commit -qm attributes")
	c := w.serve()
	r, other := c.work("echo new >zzz"), c.hold("", forever, isolated)
	w.sh("git config filter.picky.clean cat; git config filter.picky.smudge false; git config filter.picky.required true")
	contains(t, "error", c.refusal("merge_task", args{"task_id": r.TaskID}), "half written", "picky")
	same(t, "tasks", len(c.list()), 2)
	ended(t, c.cancel(other.TaskID), task.Error, task.Cancelled)
	w.sh("git config filter.picky.smudge cat")
	c.list()
	same(t, "the checkout", w.sh("cat zzz; git status --short"), "old")
}

func TestAMovedRepositoryIsNamed(t *testing.T) {
	w := newWorld(t)
	r := w.serve().work("touch x")
	w.sh("mv ../repo ../moved")
	for _, command := range []string{"diff", "merge", "discard"} {
		contains(t, command, w.in("../moved").coppice(command, r.TaskID).stderr, "no longer at", "refs/coppice/"+r.TaskID)
	}
}
