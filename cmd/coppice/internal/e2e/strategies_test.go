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

func (c *client) undo(id string) *task.Merge {
	c.t.Helper()
	m := c.merge(id, undo)
	if !m.Undone || m.Merged || m.Review != task.Pending {
		c.t.Fatalf("not undone: %+v", m)
	}
	return m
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
	lacks(t, "the history", w.sh("git log -p --format="), "<<<<<<<")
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

func TestGCFreesFoldersAndKeepsWork(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	const build = "mkdir -p build/node_modules; dd if=/dev/null of=build/node_modules/big bs=1048576 seek=200 2>/dev/null; "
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
	w.sh("git gc -q --prune=now")
	folder := w.in(c.discard(r.TaskID, args{"restore": true}).Path)
	same(t, "the second commit", folder.sh("git show left-"+r.Response[:12]+":two"), "2")
}

func TestSyncMovesASubmoduleWithTheTarget(t *testing.T) {
	takesLong(t)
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

func TestALockFileThatSetupMadeLandsWholeOnceTheTaskChangesIt(t *testing.T) {
	takesLong(t)
	for strategy, commit := range map[string]string{"squash": "true", "merge": "git add -A; git commit -qm deps"} {
		t.Run(strategy, func(t *testing.T) {
			w := newWorld(t)
			w.trusted(`setup = "test -e Cargo.lock || echo old >Cargo.lock; echo untouched >uv.lock"`)
			c := w.serve()
			id := c.work("echo new >>Cargo.lock; " + commit).TaskID
			diff := c.diff(id)
			contains(t, "the patch", diff.Patch, "new file", "+old\n+new\n")
			same(t, "the conflicts", diff.Conflicts, paths())
			same(t, "what landed", c.land(id, args{"strategy": strategy, "revision": diff.Revision}).Paths, paths("Cargo.lock"))
			same(t, "the file", w.sh("git show HEAD:Cargo.lock"), "old\nnew")

			c.work("echo later >>Cargo.lock", next(id))
			w.sh("git switch -qc elsewhere HEAD^")
			contains(t, "a later patch", c.diff(id).Patch, " old\n new\n+later\n")
			c.merge(id, undo)
			same(t, "after an undo", w.sh("git ls-tree main Cargo.lock"), "")
			same(t, "the start", w.rewind(id, 0).FilesTouched, paths())
		})
	}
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

func TestADiscardSaysHowLongItKeepsAndARestoreInventsNoWork(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("true").TaskID
	same(t, "days until it expires", time.Until(c.discard(id).Expires).Round(24*time.Hour), 30*24*time.Hour)
	same(t, "after a restore", c.discard(id, args{"restore": true}).Review, task.NoReview)
	same(t, "with retention off", w.with("AGY_MCP_RETENTION_DAYS=0").serve().discard(id).Expires.IsZero(), true)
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
