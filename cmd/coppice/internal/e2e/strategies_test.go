//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

var (
	keepCommits = args{"strategy": "merge"}
	publish     = args{"strategy": "branch"}
	undo        = args{"undo": true}
)

const twoCommitsAndMore = `echo 1 >one; git add -A; git commit -qm 'Add one' --author 'Agent <agent@example.com>'
	echo 2 >two; git add -A; git commit -qm 'Add two'; echo 3 >three; git rev-parse HEAD`

func TestMergeKeepsTheAgentsCommits(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work(twoCommitsAndMore)
	w.sh("echo user >user; git add -A; git commit -qm 'By the user'")
	c.land(r.TaskID, keepCommits, args{"message": "Count"})
	same(t, "the first-parent line", w.sh("git log --first-parent --format=%s"), "Count\nBy the user\nfirst")
	same(t, "the side", w.sh("git log --format='%s, %an' HEAD^2 --not HEAD^"), "Count, Tester\nAdd two, Tester\nAdd one, Agent")
	same(t, "the agent's last commit", w.sh("git rev-parse HEAD^2^"), r.Response)
	same(t, "the files", w.sh("cat one two three user; git status --short"), "1\n2\n3\nuser")

	c.work("echo 4 >one; git commit -qam 'Change one'", args{"continue_task": r.TaskID})
	c.land(r.TaskID, keepCommits)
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
				c := w.serve()
				m := c.land(c.work(script).TaskID, how)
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
	c := w.serve()
	r := c.work(edit(1, "task"), args{"name": "fix it"})
	w.sh(edit(1, "user") + "git commit -qam user; git branch taken")
	for _, name := range []string{"taken", "main", "a..b"} {
		w.refusesMerge(c, r.TaskID, args{"strategy": "branch", "branch": name}, task.RefusedNoTarget)
	}
	first := c.land(r.TaskID, publish)
	same(t, "the branch", first.Target+" "+w.sh("git rev-parse coppice/fix-it^"), "coppice/fix-it "+r.Worktree.BaseCommit)
	same(t, "the checkout", w.sh("git log -1 --format=%s; git status --short"), "user")

	c.work("echo more >more", args{"continue_task": r.TaskID})
	same(t, "a second landing's parent", w.sh("git rev-parse "+c.land(r.TaskID, publish).Commit+"^"), first.Commit)
	c.merge(r.TaskID, undo)
	c.merge(r.TaskID, undo)
	same(t, "branches after both are undone", w.sh("git branch --list 'coppice/*'"), "")

	w.sh("echo private >carried")
	own := c.work(twoCommitsAndMore, args{"branch": "topic"})
	w.refusesMerge(c, own.TaskID, args{"target": "topic"}, task.RefusedNoTarget)
	c.land(own.TaskID, publish, args{"keep_worktree": true})
	same(t, "its own branch", w.sh("git diff --name-only main topic; git rev-list --count main..topic"), "one\nthree\ntwo\n3")
	same(t, "what is pending", c.diff(own.TaskID).ChangesCount, 0)
	w.refusesMerge(c, c.work("echo more >>carried").TaskID, publish, task.RefusedDirtyOverlap, "carried")
}

func TestPathsLandPartAndTheRestStaysPending(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("touch src/x src2 docs/y; git add -A; git commit -qm all", args{"edit_scope": []string{"src"}})
	contains(t, "a path with nothing", c.refusal("merge_task", args{"task_id": r.TaskID, "paths": []string{"sr"}}), "paths: ")
	m := c.land(r.TaskID, keepCommits, args{"paths": []string{"src/"}})
	same(t, "the first part", fmt.Sprint(m.Paths, m.Review, w.has(r.Worktree.Path)), "[src/x]pendingtrue")
	lacks(t, "the history", w.sh("git log -m --format= --name-only"), "docs/y", "src2")
	same(t, "what is pending", c.diff(r.TaskID).ChangesCount, 2)
	w.refusesMerge(c, r.TaskID, nil, task.RefusedScope, "docs/y", "src2")
	m = c.land(r.TaskID, args{"allow_scope_violations": true, "message": "The rest\n\nSigned-off-by: T <t@example.com>"})
	same(t, "the rest", fmt.Sprint(m.Paths, m.Review), "[docs/y src2]merged")
	same(t, "trailers", w.sh("git log -1 --format='%(trailers:keyonly)'"), "Signed-off-by\nCoppice-Task")
}

func (c *client) undo(id string) *task.Merge {
	c.t.Helper()
	m := c.merge(id, undo)
	if !m.Undone || m.Merged || m.Review != task.Pending {
		c.t.Fatalf("not undone: %+v", m)
	}
	return m
}

func TestUndoRewindsRevertsOrReverses(t *testing.T) {
	w := newWorld(t)
	w.sh("echo mine >>docs/guide.md; git init -q --bare ../remote; git remote add origin ../remote")
	c := w.serve()
	r := c.work(edit(1, "task") + "rm src/b.txt; touch new; git add -A; git commit -qm agent")
	w.refusesMerge(c, r.TaskID, undo, task.RefusedEmpty)
	contains(t, "with a strategy", c.refusal("merge_task", undo, apply, args{"task_id": r.TaskID}), "strategy: ")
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
		c.land(r.TaskID, step.how)
		w.sh(step.then)
		c.undo(r.TaskID)
		same(t, fmt.Sprint(step), w.sh(files)+w.sh(history), before+step.commits)
		same(t, "what is pending", c.diff(r.TaskID).ChangesCount, 3)
	}

	c.land(r.TaskID)
	w.sh(edit(1, "user"))
	w.refusesMerge(c, r.TaskID, undo, task.RefusedDirtyOverlap, "src/a.txt")
	w.sh("git commit -qm user src/a.txt")
	w.refusesMerge(c, r.TaskID, undo, task.RefusedConflict, "src/a.txt")
}

func TestUndoOfApplyKeepsLaterEditsAndNeedsNoLooseObject(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work(edit(1, "task"))
	w.sh(edit(15, "before"))
	c.land(r.TaskID, apply)
	w.sh(edit(30, "after") + "git gc -q --prune=now")
	contains(t, "coppice undo", w.coppice("undo", r.TaskID).stdout, "pending again")
	same(t, "the file", w.sh("grep '[a-z]' src/a.txt"), "before\nafter")
}

func TestConflictsAreForecastByTrialMerges(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	mine := c.work(edit(1, "mine") + "echo mine >src/b.txt; touch thing")
	c.work(edit(30, "far away"))
	c.work("touch elsewhere")
	c.discard(c.work(edit(1, "dropped")).TaskID)
	folder := c.work("mkdir thing; touch thing/inside")
	w.sh(edit(15, "moved on") + "git commit -qam user")
	running := c.hold(edit(1, "running"), forever, isolated)

	diff := c.diff(mine.TaskID)
	same(t, "conflicts", diff.Conflicts, paths())
	same(t, "conflicts_with", diff.ConflictsWith, []task.Clash{{TaskID: running.TaskID, Paths: paths("src/a.txt")}, {TaskID: folder.TaskID, Paths: paths("thing")}})
	same(t, "the running agent's index", w.in(running.Worktree.Path).sh("git status --short"), " M src/a.txt")
	w.sh("echo uncommitted >src/b.txt")
	same(t, "conflicts with the working files", c.diff(mine.TaskID).Conflicts, paths("src/b.txt"))
	w.sh("git commit -qam user; git switch -qc away HEAD~2")
	same(t, "conflicts with the branch", c.diff(mine.TaskID).Conflicts, paths("src/b.txt"))
}

// resolve is an agent that keeps both sides.
const resolve = "grep -v -e '^<<<<<<<' -e '^=======' -e '^>>>>>>>' src/a.txt >resolved; mv resolved src/a.txt"

func TestSyncHandsAConflictToTheAgent(t *testing.T) {
	w, c := agyWorld(t)
	r := c.work("@secretly touch src/early; git add -A; git commit -qm early; "+edit(1, "task"), args{"edit_scope": []string{"src"}})
	w.sh(edit(1, "user") + "echo user >docs/guide.md; git commit -qam user")
	contains(t, "error", w.refusesMerge(c, r.TaskID, nil, task.RefusedConflict, "src/a.txt").Error, "sync")

	again := args{"continue_task": r.TaskID}
	lazy := c.work("@run cat docs/guide.md", again, args{"sync": true, "auto_approve": true})
	contains(t, "the prompt", w.lastAgyCall().Prompt, "Resolve the conflicts", "src/a.txt")
	contains(t, "the stream", w.read(r.StreamFile), "conflicts in src/a.txt", "⎿ user")
	same(t, "the audit", fmt.Sprint(lazy.FilesTouched, lazy.ScopeViolations, lazy.Worktree.BaseCommit == r.Worktree.BaseCommit), "[src/a.txt src/early] [] true")
	same(t, "the forecast", c.diff(r.TaskID).Conflicts, paths("src/a.txt"))
	contains(t, "error", w.refusesMerge(c, r.TaskID, nil, task.RefusedConflict, "src/a.txt").Error, "markers")

	c.work("@secretly "+resolve+"; git commit -qam resolved", again)
	c.land(r.TaskID, keepCommits)
	same(t, "the result", w.sh("head -2 src/a.txt; git log --format=%s HEAD^2 --not HEAD^"), "task\nuser\nresolved\nearly")
	lacks(t, "the history", w.sh("git log -p"), "<<<<<<<")
}

func TestThreeTasksFromADirtyCheckoutAllApply(t *testing.T) {
	w := newWorld(t)
	w.sh(edit(15, "carried") + "echo carried >untracked")
	c := w.serve()
	first, second, third := c.work(edit(1, "first")), c.work(edit(1, "second")), c.work(edit(30, "third"))
	c.land(first.TaskID, apply)
	w.refusesMerge(c, second.TaskID, apply, task.RefusedConflict, "src/a.txt")
	synced := c.work("cat untracked; "+resolve, args{"continue_task": second.TaskID, "sync": true})
	same(t, "after the sync", fmt.Sprint(synced.Response, synced.FilesTouched), "carried[src/a.txt]")
	c.land(second.TaskID, apply)
	c.land(third.TaskID, apply)
	same(t, "the file", w.sh("grep '[a-z]' src/a.txt; git rev-list --count HEAD"), "second\nfirst\ncarried\nthird\n1")
}

func TestSyncWithABranchKeepsCarriedAndLandedWork(t *testing.T) {
	w := newWorld(t)
	w.sh("echo carried >carried")
	c := w.serve()
	r := c.work("echo 1 >landed; printf 'a\\0task' >binary")
	c.land(r.TaskID, args{"paths": []string{"landed"}})
	w.sh("echo 2 >landed; printf 'a\\0user' >binary; git add binary; git commit -qam user; rm carried; git switch -qc away HEAD~2")
	synced := c.work("cat carried landed", args{"continue_task": r.TaskID, "sync": true})
	same(t, "after the sync", fmt.Sprint(synced.Response, synced.FilesTouched), "carried\n2[binary]")
	contains(t, "warnings", lines(synced.Warnings), "without markers", "binary")
	contains(t, "sync alone", c.refusal("general_task", args{"prompt": "true", "sync": true}), "sync: ")
}

func TestASquashAfterAnApplySaysWhatItLeavesOut(t *testing.T) {
	c := newWorld(t).serve()
	r := c.work("echo 1 >applied")
	c.land(r.TaskID, apply)
	c.work("echo 2 >squashed", args{"continue_task": r.TaskID})
	contains(t, "warnings", lines(c.land(r.TaskID).Warnings), "leaves out: applied")
}

func TestGCFreesFoldersAndKeepsWork(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	const build = "mkdir build; dd if=/dev/null of=build/big bs=1048576 seek=200 2>/dev/null; "
	pending, merged, byHand, unsure := c.work(build+"touch p"), c.work(build+"touch m"), c.work(edit(1, "by hand")), c.work("echo task >src/b.txt")
	running := c.hold("", forever, isolated)
	c.land(merged.TaskID, args{"keep_worktree": true})
	w.sh("coppice diff " + byHand.TaskID + " | git apply; echo nearly >src/b.txt; git commit -qam squashed; git worktree add -q ../users-own")

	outcomes := func(gc task.GC) map[string]string {
		found := map[string]string{}
		for _, each := range gc.Tasks {
			found[each.TaskID] = fmt.Sprint(each.Action, " ", each.Review, " ", each.Bytes>>20, " ", strings.Contains(lines(each.Notes), "unsure"))
		}
		same(t, "MiB freed", gc.FreedBytes>>20, 400)
		return found
	}
	want := map[string]string{
		pending.TaskID: "freed pending 200 false", merged.TaskID: "freed merged 200 false", byHand.TaskID: "freed merged 0 false",
		unsure.TaskID: "freed pending 0 true", running.TaskID: "kept pending 0 false",
	}
	same(t, "a dry run", outcomes(cli[task.GC](w, "gc", "--dry-run")), want)
	same(t, "coppice path", w.coppice("path", pending.TaskID).stdout, pending.Worktree.Path+"\n")
	same(t, "gc", outcomes(cli[task.GC](w, "gc")), want)
	same(t, "worktrees: the user's two, and the running task's", w.sh("git worktree list | grep -c ."), "3")
	contains(t, "coppice path", w.coppice("path", pending.TaskID).stderr, "coppice restore")

	c.discard(unsure.TaskID)
	for _, r := range []*task.Result{pending, unsure} {
		w.age(r.TaskID, 31)
	}
	contains(t, "a month on", w.coppice("gc").stdout, unsure.TaskID+"\t-\tdiscarded\t0.0 KiB\texpired")
	c.land(pending.TaskID)
}

func TestDiffOnATerminalIsColouredAndPaged(t *testing.T) {
	needs(t, "script")
	w := newWorld(t)
	w.sh("git config core.pager 'sed s/^/paged:/'")
	w.serve().work(`printf 'new \033[2J\n' >src/b.txt`)
	onTerminal := func(env ...string) string {
		return w.with(append(env, "SHELL="+bin+"/sh")...).sh("script -qec 'coppice diff latest' /dev/null")
	}
	contains(t, "the diff", onTerminal(), "paged:\x1b[31m-b\x1b[m", "paged:\x1b[32m+new ^[[2J\x1b[m")
	lacks(t, "with NO_COLOR", onTerminal("NO_COLOR=1"), "\x1b")
	contains(t, "with no such pager", onTerminal("GIT_PAGER=missing"), "+new")
}

func TestAHalfDoneRebaseIsUnfinishedAndLosesNoCommit(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work(twoCommitsAndMore + "; rm three; GIT_SEQUENCE_EDITOR='sed -i.bak 1s/pick/edit/' git rebase -qi HEAD~2")
	w.refusesMerge(c, r.TaskID, nil, task.RefusedUnfinished)
	w.coppice("gc")
	c.discard(r.TaskID, args{"restore": true})
	contains(t, "after a restore", w.refusesMerge(c, r.TaskID, nil, task.RefusedUnfinished).Error, "rebase")
	same(t, "the second commit", w.sh("git gc -q --prune=now; git show "+r.Response+":two"), "2")
}

func TestSyncKeepsCarriedFilesThatTheUserPutAway(t *testing.T) {
	w := newWorld(t)
	w.sh("echo carried >helper")
	c := w.serve()
	r, applied := c.work(edit(1, "task")), c.work(edit(1, "applied"))
	w.sh("git stash -qu")
	c.land(applied.TaskID, apply)
	w.refusesMerge(c, r.TaskID, args{"target": "mistyped"}, task.RefusedNoTarget)
	same(t, "after the sync", c.work("cat helper; "+resolve, args{"continue_task": r.TaskID, "sync": true}).Response, "carried")
	c.land(r.TaskID, apply)
	same(t, "the file", w.sh("head -2 src/a.txt"), "task\napplied")
}

func TestSyncMovesASubmoduleWithTheTarget(t *testing.T) {
	w := emptyWorld(t)
	w.sh(withSubmodule)
	c := w.serve()
	r := c.work("touch own run.log")
	w.sh("echo bumped >lib/file; git -C lib commit -qam bump; git commit -qam bump")
	synced := c.work("cat lib/file; ls run.log", args{"continue_task": r.TaskID, "sync": true})
	same(t, "after the sync", fmt.Sprint(synced.Response, synced.FilesTouched), "bumped\nrun.log[own]")
	same(t, "what lands", c.land(r.TaskID).Paths, paths("own"))
}

func TestSyncEndsAConflictWithWhatSetupChanged(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo 'setup = "echo installed >src/b.txt"' >.coppice.toml; git add -A; git commit -qm setup; coppice trust`)
	c := w.serve()
	r := c.work("echo dependency >>src/b.txt")
	w.refusesMerge(c, r.TaskID, nil, task.RefusedConflict, "src/b.txt")
	w.sh("git commit -q --amend -m reworded")
	c.work("grep -q '^<<<<<<<' src/b.txt; echo resolved >src/b.txt", args{"continue_task": r.TaskID, "sync": true})
	c.land(r.TaskID)
	same(t, "the file", w.read("src/b.txt"), "resolved\n")
}

func TestPublishedWorkIsNeitherLeftOutNorStranded(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work(edit(1, "feature"))
	branch, again := c.land(r.TaskID, publish).Target, args{"continue_task": r.TaskID}
	c.work("touch user-of-it", again)
	contains(t, "error", w.refusesMerge(c, r.TaskID, nil, task.RefusedNoTarget).Error, "only on "+branch)
	w.sh("git merge -q --squash " + branch + "; git commit -qm 'the pull request'")
	same(t, "once the target has it", c.merge(r.TaskID, args{"dry_run": true}).Paths, paths("user-of-it"))

	w.sh("git reset -q --hard HEAD~; " + edit(1, "rival") + "git commit -qam rival; git branch -qD " + branch)
	contains(t, "a sync", c.run("true", again, args{"sync": true}).Error, "conflicts with the target", "undo")
	contains(t, "warnings", lines(c.undo(r.TaskID).Warnings), "nothing was written")
	c.work(resolve, again, args{"sync": true})
	same(t, "what lands", c.land(r.TaskID).Paths, paths("src/a.txt", "user-of-it"))
}

func TestUndoSaysWhatItCouldNotTakeBack(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("touch new").TaskID
	c.land(id)
	w.sh("git reset -q --hard HEAD~")
	dropped := c.undo(id)
	contains(t, "warnings", lines(dropped.Warnings)+"|"+dropped.Commit+"|", "revert them there||")
	c.land(id, apply)
	w.sh("git add -A")
	contains(t, "warnings", lines(c.undo(id).Warnings), "staged: new")
}

func TestAMergeSpeaksOfARenameThatItSplitsOrFollows(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("mv src/a.txt moved").TaskID
	for chosen, behind := range map[string]string{"src": "moved", "moved": "src/a.txt"} {
		contains(t, "the warnings", lines(c.merge(id, args{"paths": []string{chosen}, "dry_run": true}).Warnings), "one end of a rename", behind)
	}
	same(t, "with both ends", c.merge(id, args{"paths": []string{"src", "moved"}, "dry_run": true}).Warnings, []string{})

	w.sh("echo mine >>src/a.txt")
	contains(t, "the warnings", lines(c.land(id, apply).Warnings), "src/a.txt", "followed a rename")
	same(t, "the user's edit", w.sh("tail -1 moved"), "mine")
}

func TestADryRunDoesNotAimTheNextSync(t *testing.T) {
	w := newWorld(t)
	w.sh("git checkout -qb release; echo theirs >src/b.txt; git commit -qam theirs; git checkout -q main")
	c := w.serve()
	id := c.work("echo ours >src/b.txt").TaskID
	refusal := w.refusesMerge(c, id, args{"target": "release", "dry_run": true}, task.RefusedConflict, "src/b.txt")
	contains(t, "the warnings", lines(refusal.Warnings), "a dry run does not change what a sync merges in")
	same(t, "after a sync", c.work("cat src/b.txt", args{"continue_task": id, "sync": true}).Response, "ours")

	w.refusesMerge(c, id, args{"target": "release"}, task.RefusedConflict, "src/b.txt")
	c.work("echo both >src/b.txt", args{"continue_task": id, "sync": true})
	contains(t, "the error", w.refusesMerge(c, id, nil, task.RefusedNoTarget).Error, "synced with ("+w.sh("git rev-parse --short=12 release"))
}

func TestASyncTakesInNoIncludedFileThatIsNoLongerIgnored(t *testing.T) {
	w := newWorld(t)
	w.sh("echo .env >.worktreeinclude; git add -A; git commit -qm include; echo secret >.env")
	c := w.serve()
	id := c.work(": >.gitignore").TaskID
	c.land(id, args{"keep_worktree": true})
	same(t, "what the agent has", c.work("cat .env; touch new", args{"continue_task": id, "sync": true}).Response, "secret")
	c.land(id, apply)
	same(t, "the file under any ref", w.sh("git rev-list --all --objects | grep -c ' .env$' || true; cat .env"), "0\nsecret")
}

func TestADiscardSaysHowLongItKeepsAndARestoreInventsNoWork(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("true").TaskID
	same(t, "days until it expires", time.Until(c.discard(id).Expires).Round(24*time.Hour), 30*24*time.Hour)
	same(t, "after a restore", c.discard(id, args{"restore": true}).Review, task.NoReview)
	same(t, "with retention off", w.with("AGY_MCP_RETENTION_DAYS=0").serve().discard(id).Expires.IsZero(), true)
}

func TestAnUndoLeavesTagsAndSpeaksOfOtherBranches(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	tagged := c.work("touch tagged").TaskID
	c.land(tagged)
	w.sh("git tag v1")
	c.undo(tagged)
	same(t, "the tag is in the branch's history", w.sh("git tag --merged main; git ls-files tagged"), "v1")

	published := c.work("touch published").TaskID
	w.sh("git merge -q " + c.land(published, publish).Target)
	contains(t, "the warnings", lines(c.undo(published).Warnings), "stays on main")
}

func TestWhatGCCountsAsMergedCanBeMadePendingAgain(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("echo precious >p").TaskID
	w.sh("coppice diff latest | git apply; git add -A; git commit -qm mine; coppice gc")
	same(t, "after gc", c.wait(id).Review, task.Merged)
	contains(t, "an undo", w.sh("coppice undo latest"), "nothing was taken back")
	same(t, "the user's commit", w.sh("git log -1 --format=%s"), "mine")
	w.sh("git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now")
	c.land(id)
	same(t, "the work", w.read("p"), "precious\n")
}

func TestUntrackingAFileIsNotDroppedInSilence(t *testing.T) {
	w := newWorld(t)
	w.sh("touch carried")
	c := w.serve()
	r := c.work("git rm -q --cached src/b.txt carried; git rm -q src/a.txt; echo b.txt >>.gitignore; git commit -qam untrack")
	for _, warnings := range [][]string{r.Warnings, c.diff(r.TaskID).Warnings, c.land(r.TaskID).Warnings} {
		contains(t, "the warnings", lines(warnings), "on them yourself: src/b.txt")
		lacks(t, "the warnings", lines(warnings), "a.txt")
	}

	id := c.work("touch new").TaskID
	c.land(id)
	next := c.work("git mv docs/guide.md moved; echo shim >docs/guide.md", args{"continue_task": id, "sync": true})
	lacks(t, "a turn that untracks nothing", lines(next.Warnings), "stopped tracking")

	w.sh("git rm -q --cached src/b.txt")
	lacks(t, "a file that the user untracked", lines(c.work("mkdir -p src; echo built >src/b.txt").Warnings), "stopped tracking")
	synced := c.work("mkdir -p src; echo built >src/b.txt", args{"continue_task": id, "sync": true})
	lacks(t, "the same after a sync", lines(synced.Warnings), "stopped tracking")
}

func TestAShortRevisionGuardsAMergeToo(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("touch new")
	w.refusesMerge(c, r.TaskID, args{"revision": "zzzzzzz"}, task.RefusedStaleRevision)
	contains(t, "too short a one", w.coppice("merge", r.TaskID, "--revision", r.Revision[:6]).stderr, "first 7 digits")
	c.land(r.TaskID, args{"revision": r.Revision[:7]})
}
