//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestACompactDiffFitsInOneReplyAndSaysWhatItFolded(t *testing.T) {
	w := newWorld(t)
	w.write("gen/.gitattributes", "*.pb linguist-generated\n*.min -diff\ngo.sum linguist-generated=false\n")
	w.sh("git add -A; git commit -qm rules")
	c := w.serve()
	id := c.work(`seq -f '"package-%g": "1.0.0",' 30000 >package-lock.json; echo code >>src/b.txt`).TaskID
	same(t, "the whole diff has pages", c.diff(id).NextCursor != "", true)
	diff := c.diff(id, args{"compact": true})
	same(t, "the reply", fmt.Sprint(diff.NextCursor, changedLines(diff.Patch), *diff.FoldedCount, diff.Changes[0]),
		fmt.Sprint("+code ", 1, task.Change{Path: "package-lock.json", Status: "added", Added: 30000, Folded: task.FoldLockFile}))

	c.work(`echo 1 >gen/a.pb; echo 2 >gen/b.min; echo 3 >gen/go.sum; printf '\0' >image; mv src/a.txt src/yarn.lock
		echo hidden >>src/yarn.lock; echo '* linguist-generated' >src/.gitattributes`, next(id))
	out := w.coppice("diff", id, "--compact")
	same(t, "the patch", changedLines(out.stdout), "+3 +* linguist-generated +code +hidden ")
	contains(t, "the notes", out.stderr, "folded: gen/a.pb (generated, +1 -0)", "folded: gen/b.min (generated, +1 -0)",
		"folded: image (binary", "folded: package-lock.json (lock_file, +30000 -0)")
	read := c.diff(id, args{"stat_only": true}).Revision
	c.work("echo sly >>src/b.txt; ln -s elsewhere go.sum", next(id))
	for _, part := range []args{{"since": read}, {"turn": 3}} {
		same(t, "a later change", changedLines(c.diff(id, part, args{"compact": true}).Patch), "+elsewhere +sly ")
	}
	contains(t, "with nothing to fold", w.coppice("diff", id, "--compact", "--paths=src").stderr, "folded: nothing")
}

func TestSinceStartsFromAnyRevisionThatWasShown(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	id := c.hold("echo 1 >early", wait+"; echo 2 >late; echo mine >src/b.txt", isolated, args{"edit_scope": []string{"late", "src"}}).TaskID
	midway := c.diff(id).Revision
	open()
	first := c.wait(id)
	w.in(first.Cwd).write("by-hand", "3\n")
	edited := c.diff(id).Revision
	w.sh("echo theirs >src/b.txt; echo more >>docs/guide.md; git commit -qam more")
	c.work("echo both >src/b.txt", next(id), args{"sync": true})

	for revision, want := range map[string]string{
		midway: "+3 +2 -theirs +both ", first.Revision: "+3 -theirs +both ", edited: "-theirs +both ", c.diff(id).Revision: "",
	} {
		diff := c.diff(id, args{"since": revision})
		same(t, "the patch", changedLines(diff.Patch), want)
		same(t, "what would stop a merge", diff.ScopeViolations, paths("by-hand", "early"))
	}
	contains(t, "the warnings", lines(c.diff(id, args{"since": edited}).Warnings), "their whole change: src/b.txt")
	c.revise(id, dropping("src/b.txt"))
	same(t, "a change that has gone", changedLines(c.diff(id, args{"since": edited}).Patch), "-mine +theirs ")
	contains(t, "another task's", c.refusal("diff_task", args{"task_id": id, "since": c.work("touch x").Revision}), "has had no revision")
	contains(t, "with a turn", c.refusal("diff_task", args{"task_id": id, "since": edited, "turn": 1}), "cannot go with a turn")

	inPlace := c.run("echo 1 >one")
	c.diff(inPlace.TaskID)
	w.write("the-users", "own\n")
	c.run("echo 2 >two", args{"continue_task": inPlace.TaskID})
	same(t, "in place", changedLines(c.diff(inPlace.TaskID, args{"since": inPlace.Revision}).Patch), "+2 ")
}

func TestADiffListsTheAgentsOwnCommits(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	w.write("uncommitted", "the user's")
	id := c.work(commitOf("one") + "; echo 2 >two; git add two; git commit -qm Two -m Why.").TaskID
	w.sh(commitOf("theirs"))
	c.revise(id, args{"sync": true})
	w.sh(commitOf("later"))
	c.work("git merge -q --no-edit main -m Merge; "+commitOf("three"), next(id))
	subjects := ""
	for _, commit := range c.diff(id).Commits {
		subjects += commit.Subject + " "
	}
	same(t, "the commits", subjects, "one Two Merge three ")
	whole := c.diff(id, args{"commits": true})
	same(t, "one in full", fmt.Sprint(whole.Commits[1].Message, whole.Commits[1].Files, whole.Patch), "Two\n\nWhy.[two]")
	c.land(id)
	same(t, "after the merge", c.diff(id).CommitsCount, 0)
}

func TestABatchsDiffIsWhatItsMergeLands(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.batch(nil, step("a", "echo a >src/b.txt; seq 9000 >long"), step("on-a", "echo again >>src/b.txt", "a"),
		step("rival", "echo rival >src/b.txt"), step("on-rival", "touch lost", "rival"), step("failed", "touch half; false"),
		with(step("strays", "touch stray"), "edit_scope", []string{"src"}), step("idle", "true"),
		with(step("twice", "echo $COPPICE_TASK_ID >best"), "attempts", 2)).BatchID
	w.sh(commitOf("theirs"))
	before := w.sh("git rev-parse HEAD")

	first := call[task.Diff](c, "diff_task", args{"batch_id": id})
	patch, notes := first.Patch, ""
	for page := first; page.NextCursor != ""; patch += page.Patch {
		page = call[task.Diff](c, "diff_task", args{"batch_id": id, "cursor": page.NextCursor})
	}
	for _, part := range first.Tasks {
		notes += fmt.Sprintln(part.Name[:1], part.Included, part.Note)
	}
	same(t, "the tasks", notes, "a true \no true \nr false it conflicts in src/b.txt\no false it depends on a task that is left out\n"+
		"f false it ended as crashed\ns false it changed files outside its scope: stray\ni false it has nothing pending\nt true \n")
	same(t, "the findings", fmt.Sprint(first.Conflicts, first.ScopeViolations), "[src/b.txt] [stray]")
	same(t, "the CLI's", w.coppice("diff", "--batch", id).stdout, patch)

	w.in(w.sh("coppice path idle")).write("unseen", "x")
	same(t, "with an edit since", c.mergeBatch(id, args{"revision": first.Revision}).Refused, task.RefusedStaleRevision)
	w.sh("rm $(coppice path idle)/unseen")
	c.mergeBatch(id, args{"revision": first.Revision})
	same(t, "what landed", w.sh("git diff "+before)+"\n", patch)

	h := call[task.History](c, "watch_task", args{"batch_id": id, "history": true})
	same(t, "the history", fmt.Sprint(len(h.Tasks), h.Total.Turns, len(h.Tasks[0].Landings)), "9 9 1")
	contains(t, "the story", w.sh("coppice show --batch latest"), "(on-a): success · merged", "error (crashed)", id+" total: 9 turns")
}

func TestABatchsRevisionCoversOnlyWhatItsDiffIncluded(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	id := c.batch(args{"background": true}, step("a", "touch a stray"), step("on-a", "touch b", "a"),
		step("slow", "touch unseen; echo holding; "+wait), with(step("twice", "touch $COPPICE_TASK_ID"), "attempts", 2)).BatchID
	c.held("slow")
	call[task.Waited](c, "wait_tasks", args{"task_ids": []string{"on-a", "twice.1", "twice.2"}})
	contains(t, "the drop", lines(c.revise("a", dropping("stray")).Warnings), "(on-a) was built on this work")
	best := call[task.Diff](c, "diff_task", args{"batch_id": id}).Tasks[3].TaskID
	c.revise(best, dropping("."))
	read := call[task.Diff](c, "diff_task", args{"batch_id": id})
	contains(t, "the warnings", lines(read.Warnings), "on-a is left out", "needs a sync", "slow is left out")
	same(t, "the other attempt", read.Tasks[3].Included && read.Tasks[3].TaskID != best, true)

	open()
	c.wait("slow")
	same(t, "once more would land", c.mergeBatch(id, args{"revision": read.Revision}).Refused, task.RefusedStaleRevision)
	c.revise("on-a", args{"sync": true})
	same(t, "the merge", c.mergeBatch(id, args{"revision": call[task.Diff](c, "diff_task", args{"batch_id": id}).Revision}).Merged, true)
	same(t, "what landed", fmt.Sprint(w.has("a"), w.has("b"), w.has("unseen"), w.has("stray")), "true true true false")
}
