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
	takesLong(t)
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

func TestAFailingFilterStopsAMergeBeforeItWrites(t *testing.T) {
	w := newWorld(t)
	w.sh("echo 'z* filter=picky' >.gitattributes; echo old >zzz; git add -A; git commit -qm attributes")
	c := w.serve()
	r, other := c.work("echo new >zzz"), c.hold("", forever, isolated)
	w.sh("git config filter.picky.clean cat; git config filter.picky.smudge false; git config filter.picky.required true")
	contains(t, "error", c.refusal("merge_task", args{"task_id": r.TaskID}), "picky")
	same(t, "the file", w.read("zzz"), "old\n")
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
		contains(t, command, w.in("../moved").coppice(command, r.TaskID).stderr, "no longer at", "move the repository back, or clone it again")
	}
}
