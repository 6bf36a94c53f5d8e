//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// noBadFile is a check that counts its runs, and fails while there is a file named bad.
const noBadFile = "echo >>~/checks; if [ -e bad ]; then echo found a bad file; exit 1; fi"

func (w *world) checksCounted() int {
	defer w.sh("rm ../checks")
	return strings.Count(w.read("../checks"), "\n")
}

// tasks runs each script as a task.
func (w *world) tasks(scripts ...string) (ids []string) {
	c := w.serve()
	for _, script := range scripts {
		ids = append(ids, c.work(script).TaskID)
	}
	return ids
}

func (w *world) mergeTogether(ids []string, more ...string) task.Merge {
	w.t.Helper()
	return cli[task.Merge](w, slices.Concat([]string{"merge", "--verify-together"}, ids, more)...)
}

// outcomesOf has a word for each task of a reply.
func outcomesOf(m task.Merge) string {
	var all []string
	for _, t := range m.Tasks {
		if t.Merged {
			all = append(all, "merged")
		} else {
			all = append(all, string(t.Refused))
		}
	}
	return strings.Join(all, " ")
}

func TestSixteenTasksLandTogether(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	scripts := []string{"touch bad"}
	for i := range 16 {
		scripts = append(scripts, fmt.Sprint("touch file", i))
	}
	ids := w.tasks(scripts...)
	bad, good, start := ids[0], ids[1:], w.sh("git rev-parse HEAD")
	positions := []int{0, 10}
	if *large {
		positions = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	}
	for _, at := range positions {
		m := w.mergeTogether(slices.Insert(slices.Clone(good[:15]), at, bad), "--verify", noBadFile, "--keep-worktree")
		want := strings.Repeat("merged ", at) + "verify_failed" + strings.Repeat(" merged", 15-at)
		same(t, "the outcomes", outcomesOf(m), want)
		same(t, "merged", m.Merged, false)
		contains(t, "the culprit's output", m.Tasks[at].Verify.OutputTail, "found a bad file")
		contains(t, "the culprit's error", m.Tasks[at].Error, "once this task is added")
		same(t, "checks_run", *m.ChecksRun, w.checksCounted())
		same(t, fmt.Sprint("at most 7 checks, of ", *m.ChecksRun), *m.ChecksRun <= 7, true)
		t.Logf("a bad task at %d: %d checks", at, *m.ChecksRun)
		same(t, "what landed", w.sh("git rev-list --count "+start+"..; git rev-parse @{1}; git ls-files bad"), "15\n"+start)
		w.sh("coppice undo " + strings.Join(good[:15], " "))
		same(t, "after the undo", w.sh("git rev-parse HEAD; git status --short"), start)
	}

	w.hook(".git/hooks/post-commit", "git rev-parse HEAD >>~/post")
	m := w.mergeTogether(good, "--verify", noBadFile)
	same(t, "merged, checks_run and the checks counted", fmt.Sprint(m.Merged, *m.ChecksRun, w.checksCounted()), "true 1 1")
	same(t, "the branch moved once", w.sh("git rev-parse @{1}; git status --short"), start)
	same(t, "post-commit", w.sh("cat ../post"), m.Commit)
	for i, commit := range strings.Fields(w.sh("git rev-list --reverse " + start + "..")) {
		same(t, "the task's commit", m.Tasks[i].Commit, commit)
		same(t, "its files", w.sh("git show --format= --name-only "+commit), fmt.Sprint("file", i))
	}
	same(t, "the worktrees left", w.sh("git worktree list | grep -c task_"), "1")
	contains(t, "the undo of the top", lines(cli[task.Merge](w, "undo", good[15]).Warnings), "never by itself")
	w.sh("coppice undo " + good[3] + "; [ ! -e file3 ]; [ -e file4 ]")
}

func TestTasksThatFailTogetherNeverBothLand(t *testing.T) {
	w := newWorld(t)
	ids := w.tasks("touch one", "touch other", "touch two")
	out := w.coppice(append([]string{"merge", "--verify-together", "--verify",
		"if [ -e one ] && [ -e two ]; then echo they clash; exit 1; fi"}, ids...)...)
	same(t, "the exit status", out.code, 1)
	contains(t, "the output", out.stdout, ids[2]+": refused (verify_failed)", "they clash", "3 checks ran")
	same(t, "what landed", w.sh("git ls-files one other two"), "one\nother")
	same(t, "an undo to a commit that passed", cli[task.Merge](w, "undo", ids[1]).Warnings, []string{})
}

func TestABrokenTargetIsNotBlamedOnATask(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	ids := w.tasks("touch a", "touch b", "touch c", "touch d")
	w.sh("touch bad; git add bad; git commit -qm broken")
	before := w.fingerprint()
	m := w.mergeTogether(ids, "--verify", noBadFile)
	same(t, "the outcomes", outcomesOf(m), "verify_failed verify_failed verify_failed verify_failed")
	for _, entry := range m.Tasks {
		contains(t, "the error", entry.Error, "on main without this task")
	}
	same(t, "the checkout", w.fingerprint(), before)

	// A check that needs some task's work does not hold up those that come after a bad first one.
	m = w.mergeTogether(ids, "--verify", "[ -e b ] && [ ! -e a ]")
	same(t, "with a check that a task makes pass", outcomesOf(m), "verify_failed merged merged merged")
}

func TestABatchLandsTogetherWithoutACulpritsDependants(t *testing.T) {
	takesLong(t)
	for _, strategy := range []string{"squash", "merge"} {
		t.Run(strategy, func(t *testing.T) {
			w := newWorld(t)
			c := w.serve()
			batch := c.batch(nil, step("first", "echo 1 >chain; git add chain; git commit -qm mine"),
				step("second", "echo 2 >chain", "first"), step("third", "echo 3 >chain", "second"),
				step("bad", "touch bad"), step("after", "touch after", "bad"), with(step("tried", "touch tried"), "attempts", 2))
			m := c.mergeBatch(batch.BatchID, args{"verify_together": true, "verify": noBadFile, "strategy": strategy})
			for _, entry := range m.Tasks {
				want := map[string]task.Code{"bad": task.RefusedVerifyFailed, "after": task.RefusedDependency}[entry.Name]
				same(t, entry.Name, fmt.Sprint(entry.Merged, entry.Refused), fmt.Sprint(want == "", want))
			}
			same(t, "the rivals discarded", len(m.DiscardedRivals), 1)
			same(t, "what landed", w.sh("cat chain; git ls-files bad after tried; git status --short"), "3\ntried")
			w.sh("git fsck --no-dangling")
			again := c.mergeBatch(batch.BatchID, args{"verify_together": true, "verify": "true", "strategy": strategy})
			same(t, "the same call again", outcomesOf(*again), "merged merged merged merged merged merged")
		})
	}
}

func TestStackedTasksPassEveryGate(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	ids := w.tasks("echo bad >same; touch bad", "echo one >same", "echo two >same", "echo task >>src/b.txt",
		"touch .worktreeinclude", "touch forbidden", "echo messy >untidy", "touch last")
	w.sh("echo mine >>src/b.txt")
	w.hook(".git/hooks/pre-commit", "if [ -e untidy ]; then echo tidy >untidy; fi; [ ! -e forbidden ]")
	w.hook(".git/hooks/commit-msg", `echo "Seen: yes" >>"$1"`)
	m := w.mergeTogether(ids, "--verify", noBadFile)
	same(t, "the outcomes", outcomesOf(m),
		"verify_failed merged conflict dirty_overlap scope hook_failed hook_failed merged")
	same(t, "the checkout", w.sh("cat same; git status --short; git log --format=%B | grep -c Seen"), "one\n M src/b.txt\n2")
}

func TestEachStackedTasksCheckRunsOnce(t *testing.T) {
	w := newWorld(t)
	var ids []string
	for i, check := range []string{"[ -d src ]", "[ -e f1 ]", "[ -d src ]"} {
		ids = append(ids, w.serve().work(fmt.Sprint("touch f", i), args{"verify": check}).TaskID)
	}
	m := w.mergeTogether(ids)
	same(t, "merged, the checks and checks_run", fmt.Sprint(m.Merged, len(m.Checks), *m.ChecksRun), "true 2 1")
}

func TestAStackIsCheckedAgainIfItsTargetMoves(t *testing.T) {
	w := newWorld(t)
	ids := w.tasks("touch a", "touch b")
	w.hook("../check", "if [ ! -e theirs ]; then cd ~/repo; touch theirs; git add theirs; git commit -qm theirs; "+
		"elif [ -e b ]; then exit 1; fi")
	same(t, "the outcomes", outcomesOf(w.mergeTogether(ids, "--verify", "~/check")), "merged verify_failed")
	same(t, "what landed", w.sh("git ls-files a b theirs"), "a\ntheirs")
}

func TestAStackCatchesUpWithARemoteTargetAndKeepsUntrackedFiles(t *testing.T) {
	w := newWorld(t)
	w.sh("git clone -q --bare . ../remote; git remote add origin ../remote; touch ahead; git add ahead; " +
		"git commit -qm ahead; git push -q origin main; git reset -q --hard HEAD~")
	var ids []string
	for _, script := range []string{"git rm -q --cached src/b.txt", "touch new"} {
		ids = append(ids, w.serve().work(script, args{"base": "origin/main"}).TaskID)
	}
	w.sh("echo mine >src/b.txt")
	same(t, "the outcomes", outcomesOf(w.mergeTogether(ids, "--verify", "true")), "merged merged")
	same(t, "the checkout", w.sh("git ls-files ahead new src/b.txt; cat src/b.txt"), "ahead\nnew\nmine")
}

func TestAListOfTasksLandsInDependencyOrder(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	c.batch(nil, step("first", "echo 1 >chain"), step("second", "echo 2 >chain", "first"))
	ids := w.tasks("touch alone", "touch unwanted")
	w.sh("coppice discard " + ids[1])
	m := call[task.Merge](c, "merge_task", args{"task_ids": []string{"second", ids[0], "first", ids[1]}})
	same(t, "the outcomes", outcomesOf(*m), "merged merged merged empty")
	same(t, "the order", m.Tasks[0].Name+" "+m.Tasks[1].Name, "first second")
}

func TestAListOfTasksIsRefusedWhole(t *testing.T) {
	w := newWorld(t)
	w.serve().batch(nil, step("a", "touch a"), step("b", "touch b"), with(step("c", "touch c"), "attempts", 2))
	w.sh("git branch side; git clone -q . ../other")
	foreign := w.in(w.dir + "/other").tasks("touch x")[0]
	aside := w.serve().work("touch y", args{"base": "side"}).TaskID
	before := w.fingerprint()
	for arguments, want := range map[string]string{
		"a a": "named twice", "a nobody": "nobody", "a latest": "by its id or name", "c.1 c.2": "attempts at one task",
		"a " + foreign: "different repositories", "a b --message m": "for one task", "a b --dry-run": "for one task",
		"a b --revision 1234567": "for one task", "a b --batch latest": "either a batch or a list",
		"a b --verify-together --strategy apply":  "commits on one branch",
		"a b --verify-together --strategy branch": "commits on one branch",
		"a b --verify-together --skip-checks":     "no check to run",
		"a --verify-together " + aside:            "need one target",
	} {
		out := w.coppice(strings.Fields("merge " + arguments)...)
		same(t, arguments+" fails", out.code != 0, true)
		contains(t, arguments, out.stderr, want)
	}
	same(t, "the checkout", w.fingerprint(), before)
}

// The kills are at git's writes, or with -large at every git command.
func TestAKilledStackLeavesAllOrNothing(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.hook("../killer/git", killerGit)
	w.sh(usersEdits)
	ids := w.tasks(tasksEdits, "git rm -q --cached .gitignore; touch second", "touch third")
	merge := "merge --verify-together --verify true " + strings.Join(ids, " ")
	before := w.sh(wholeState)
	same(t, "a merge with no kill", w.coppice(strings.Fields(merge)...).code, 0)
	after := w.sh(wholeState)

	killed := w.behindKillerGit()
	outcomes := map[bool]int{}
	for step, landed := 1, true; ; step++ {
		if landed {
			w.sh("coppice undo " + strings.Join(ids, " "))
		}
		w.sh("for id in " + strings.Join(ids, " ") + "; do coppice restore $id; done")
		if !killed.with(fmt.Sprint("KILL_AT=", step)).runAndKill(callerAndMerge, merge) {
			break
		}
		listed := cli[task.List](w, "list").Tasks
		landed = listed[0].Review == task.Merged
		outcomes[landed]++
		for _, other := range listed {
			same(t, fmt.Sprint("a task's review after a kill at step ", step), other.Review, listed[0].Review)
		}
		w.awaitGit()
		same(t, fmt.Sprint("after a kill at step ", step), w.sh(wholeState), map[bool]string{false: before, true: after}[landed])
	}
	t.Logf("kills that left it before: %d; after: %d", outcomes[false], outcomes[true])
	same(t, "some kill left it before", outcomes[false] > 0, true)
	if *large {
		same(t, "the kills went on past the write", outcomes[true] > 0, true)
	}
	same(t, "in the end", w.sh(wholeState), after)
}

func TestAKilledStackThatTheUserCommitsIsMergedForEveryTask(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.hook("../killer/git", killerGit)
	ids := w.tasks("echo a >a", "echo b >b")
	for step := 1; !w.has("a") || !w.has("b"); step++ {
		killed := w.with("PATH="+w.dir+"/killer:"+bin, "REAL_GIT="+bin+"/git", fmt.Sprint("KILL_AT=", step))
		if !killed.runAndKill(callerAndMerge, "merge --verify-together "+ids[0]+" "+ids[1]) {
			t.Fatalf("no kill at step %d", step)
		}
		w.awaitGit()
		if !w.has("a") || !w.has("b") {
			w.sh("coppice list")
		}
	}
	w.sh("git add a; git commit -qm mine a")
	for _, listed := range cli[task.List](w, "list").Tasks {
		same(t, "the review", listed.Review, task.Merged)
	}
	w.sh("coppice undo " + ids[1])
	same(t, "the files after one undo", fmt.Sprint(w.has("a"), w.has("b")), "true false")
}

func TestEachStackedCommitIsSigned(t *testing.T) {
	w := newWorld(t)
	ids := w.tasks("touch a", "touch b")
	w.hook("../signer", `cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2
		printf -- '-----BEGIN PGP SIGNATURE-----\n\nx\n-----END PGP SIGNATURE-----\n'`)
	w.sh("git config commit.gpgSign true; git config gpg.program false")
	before := w.fingerprint()
	same(t, "merged with a signer that fails", w.mergeTogether(ids, "--verify", "true").Merged, false)
	same(t, "the checkout", w.fingerprint(), before)
	w.sh("git config gpg.program ~/signer")
	same(t, "the outcomes", outcomesOf(w.mergeTogether(ids, "--verify", "true")), "merged merged")
	same(t, "the signatures", w.sh("for c in HEAD HEAD~; do git cat-file commit $c; done | grep -c ^gpgsig"), "2")
}

func TestManyCulpritsOutputFitsOneReply(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	ids := w.tasks("touch bad1", "touch bad2", "touch bad3", "touch good", "touch bad4", "touch bad5", "touch bad6", "touch bad7")
	m := call[task.Merge](w.serve(), "merge_task", args{
		"task_ids": ids, "verify_together": true, "verify": "seq -f %0200g 2000; ! ls bad*",
	})
	for i, culprit := range slices.Delete(m.Tasks, 3, 4) {
		contains(t, "a culprit's output", culprit.Verify.OutputTail, fmt.Sprint("bad", i+1))
	}
	same(t, "it fits, and the good one landed", fmt.Sprint(len(asJSON(m)) < 25_000, w.has("good")), "true true")
}

func TestATaskThatLandedIsNotShownWithAnothersRefusal(t *testing.T) {
	w := newWorld(t)
	ids := w.tasks("touch good", "touch bad")
	w.sh("mkfifo ../open")
	check := "! test -p ~/open || { cat ~/open; rm ~/open; }; ! test -e bad"
	same(t, "the merge", w.coppice("merge", ids[0], ids[1], "--verify-together", "--verify", check, "--wait-ms", "0").code, 3)
	w.sh("echo >../open")
	lacks(t, "the wait's row", w.sh("coppice wait "+ids[0]+" | grep ^"+ids[0]+" || true"), "merge refused")
	same(t, "the rows that say so", w.sh("coppice list | grep 'merge refused' | cut -f1"), ids[1])
}
