//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// killerGit stands in front of git and kills its parent, and $CALLER if that is set, at the step that $KILL_AT
// counts to. With $SPARE_PARENT it kills only $CALLER.
//
// There are two steps to a command, before and after, and one for each
// answer of a ref transaction. Unless $KILL_ANYWHERE is set, only writes count. Commands
// run side by side, so each step claims its number by making a file.
const killerGit = `
set -C
step() {
	n=1
	until true 2>/dev/null >~/killer/$KILL_AT-$n; do n=$((n+1)); [ -d ~/killer ] || exit 1; done
	[ $n != $KILL_AT ] || { [ -z "$CALLER" ] || kill -9 $CALLER; [ "$SPARE_PARENT" ] || { kill -9 $PPID; exit 1; }; }
}
case " $* " in
*" update-ref -m "*) step; $REAL_GIT "$@" | while read -r answer; do step; echo "$answer"; done; exit ;;
*" read-tree -m "*) ;;
*" cat-file --batch "*) exec $REAL_GIT "$@" ;;
*) [ "$KILL_ANYWHERE" ] || exec $REAL_GIT "$@" ;;
esac
step; $REAL_GIT "$@"; status=$?; step; exit $status`

const (
	usersEdits = "echo staged >docs/guide.md; git add docs; echo unstaged >>docs/guide.md; echo untracked >notes; echo ignored >.env"
	tasksEdits = "echo task >>src/a.txt; rm src/b.txt; mkdir deep; echo new >deep/new; echo z >zzz"
	// wholeState names no commit by its id, which differs from one try to the next.
	wholeState = "git status --short; git diff; git diff --cached; git log --format=%T; cat notes .env; ls . src; git fsck --no-dangling; find .git -name '*.lock'"
)

func TestAKilledMergeLeavesAllOrNothing(t *testing.T) {
	takesLong(t)
	t.Parallel()
	for _, command := range []string{"merge", "merge --strategy apply", "undo"} {
		for _, who := range []victim{theCaller, theMerge, callerAndMerge} {
			t.Run(command+", "+string(who), func(t *testing.T) {
				const edits = tasksEdits + "; git rm -q --cached .gitignore"
				newWorld(t).killAtEachStep(who, command, edits, func(id string) string { return id }, func() {})
			})
		}
	}
}

// A victim is the process that a test kills: the command, or the detached process that does its merge.
type victim string

const theCaller, theMerge, callerAndMerge victim = "the caller", "the merge", "both"

// killJob kills the process of a task's job, which has the job's id as an argument.
func (w *world) killJob(id string) {
	w.t.Helper()
	job, err := os.ReadFile(filepath.Join(filepath.Dir(w.recordFile(id)), "job"))
	must(w.t, err)
	pid := findProcess(w.t, "_job", string(job))
	must(w.t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(w.t, "the merge has died", func() bool { return !alive(pid) })
}

// findProcess returns the one process that has these arguments.
func findProcess(t *testing.T, arguments ...string) int {
	t.Helper()
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	if len(files) == 0 {
		t.Skip("it needs /proc")
	}
	for _, file := range files {
		cmdline, _ := os.ReadFile(file)
		if _, rest, _ := strings.Cut(string(cmdline), "\x00"); rest == strings.Join(arguments, "\x00")+"\x00" {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			return pid
		}
	}
	t.Fatalf("no process has the arguments %q", arguments)
	return 0
}

// asCaller runs coppice with its own process id in $CALLER, and returns its exit status.
func (w *world) asCaller(arguments string) int {
	cmd := w.command("sh", "-c", `CALLER=$$ exec "$0" `+arguments, w.binary)
	_ = cmd.Run()
	return cmd.ProcessState.ExitCode()
}

// runAndKill runs a merge or an undo with killerGit in front of git, and reports whether that came to its step.
func (w *world) runAndKill(who victim, arguments string) (killed bool) {
	w.t.Helper()
	if who == theMerge {
		out := w.coppice(strings.Fields(arguments)...)
		if out.code != 0 {
			same(w.t, "the exit status", out.code, 2)
			contains(w.t, "the error", out.stderr, "process ended without a result")
		}
		return out.code != 0
	}
	if who == theCaller {
		w = w.with("SPARE_PARENT=1")
	}
	code := w.asCaller(arguments)
	if code > 0 {
		w.t.Fatalf("coppice %s failed without a kill, with status %d", arguments, code)
	}
	return code != 0
}

// behindKillerGit returns a world whose git is killerGit, which with -large counts every command.
func (w *world) behindKillerGit() *world {
	killed := w.with("PATH="+w.dir+"/killer:"+bin, "REAL_GIT="+bin+"/git")
	if *large {
		killed = killed.with("KILL_ANYWHERE=1")
	}
	return killed
}

// killAtEachStep runs a merge or an undo again and again, and kills it one step later each time: at git's writes,
// or with -large at every git command. Each kill must leave the checkout wholly as before or wholly as after.
// beforeKill may put another task in the place of the one that it is given.
func (w *world) killAtEachStep(who victim, command, edits string, beforeKill func(id string) string, afterKill func()) {
	w.hook("../killer/git", killerGit)
	w.sh(usersEdits)
	id := w.serve().work(edits).TaskID
	reverse, landedAs := "undo", task.Merged
	if command == "undo" {
		w.sh("coppice merge " + id)
		reverse, landedAs = "merge", task.Pending
	}
	before := w.sh(wholeState)
	w.sh("coppice " + command + " " + id)
	after := w.sh(wholeState)

	killed := w.behindKillerGit()
	outcomes := map[bool]int{}
	for step, landed := 1, true; ; step++ {
		if landed {
			w.sh("coppice " + reverse + " " + id)
		}
		w.sh("coppice restore " + id)
		id = beforeKill(id)
		if !killed.with(fmt.Sprint("KILL_AT=", step)).runAndKill(who, command+" "+id) {
			break
		}
		if who == theCaller {
			w.sh("coppice wait " + id)
		}
		afterKill()
		landed = cli[task.List](w, "list").Tasks[0].Review == landedAs
		outcomes[landed]++
		w.awaitGit()
		want := map[bool]string{false: before, true: after}[landed]
		same(w.t, fmt.Sprint("after a kill at step ", step), w.sh(wholeState), want)
	}
	w.t.Logf("kills that left it before: %d; after: %d", outcomes[false], outcomes[true])
	same(w.t, "some kill left it before", outcomes[false] > 0, who != theCaller)
	if *large || who == theCaller {
		same(w.t, "the kills went on past the write", outcomes[true] > 0, true)
	}
	same(w.t, "in the end", w.sh(wholeState), after)
}

func TestAMergeKilledInAFilterHasWrittenNothing(t *testing.T) {
	takesLong(t)
	t.Parallel()
	for _, strategy := range []string{"squash", "apply"} {
		t.Run(strategy, func(t *testing.T) {
			w := newWorld(t)
			w.sh("echo 'zzz filter=slow' >.gitattributes; git add -A; git commit -qm attributes; mkfifo ../writing; " + usersEdits)
			id, before := w.serve().work(tasksEdits).TaskID, w.sh(wholeState)
			w.sh("git config filter.slow.smudge 'echo $$ >~/filter; echo >~/writing; exec " + forever + "'")
			merge := w.command("coppice", "merge", id, "--strategy", strategy)
			must(t, merge.Start())
			w.read("../writing")
			_, _ = merge.Process.Kill(), merge.Wait()
			w.killJob(id)
			w.sh("git config --unset filter.slow.smudge; mkdir deep; echo 'the user goes on' >deep/new")

			// A new task must not start from half a merge.
			same(t, "what a new task sees", w.serve().work("tail -1 src/a.txt; cat src/b.txt").Response, "30\nb")
			w.allGone("filter")
			same(t, "the file that the user edited since", w.sh("cat deep/new; rm -r deep"), "the user goes on")
			same(t, "the checkout", w.sh(wholeState), before)
			w.serve().land(id, args{"strategy": strategy})
		})
	}
}

// killedAfterWriting returns the world of a process that dies once git has written files.
func (w *world) killedAfterWriting() *world {
	w.hook("../killer/git", killerGit)
	return w.with("PATH="+w.dir+"/killer:"+bin, "REAL_GIT="+bin+"/git", "KILL_AT=2")
}

func TestAKilledSyncIsFinishedAndIsNotTheAgentsWork(t *testing.T) {
	w := newWorld(t)
	r := w.serve().work("touch own")
	w.sh("echo private >private")
	lost := w.killedAfterWriting().serve().run("true", args{"continue_task": r.TaskID, "sync": true})
	ended(t, lost, task.Error, task.Lost)
	same(t, "files_touched", lost.FilesTouched, paths("own"))
	same(t, "the worktree", w.in(r.Cwd).sh("cat private; git status --short"), "private\n?? own\n?? private")
}

func TestAKilledMergesCheckIsClearedAway(t *testing.T) {
	w := newWorld(t)
	id := w.serve().work("touch new").TaskID
	w.sh("mkfifo ../begun")
	merge := w.command("coppice", "merge", id, "--verify", "echo $$ >~/check; echo >~/begun; exec "+forever)
	must(t, merge.Start())
	w.read("../begun")
	_, _ = merge.Process.Kill(), merge.Wait()
	w.killJob(id)
	w.coppice("gc")
	w.allGone("check")
	same(t, "worktrees", w.sh("git worktree list | grep -c ."), "1")
	w.serve().land(id)
}

func TestManyMergesAtOnceAllLand(t *testing.T) {
	takesLong(t)
	size := sized(8, 32)
	w := newWorld(t)
	w.sh(usersEdits)
	servers := []*client{w.serve(), w.serve(), w.serve(), w.serve()}
	var calls []pending
	for i := range size {
		calls = append(calls, servers[i%4].begin("general_task", isolated, args{"prompt": fmt.Sprintf("echo %d >src/%[1]d", i)}))
	}
	var ids []string
	for i, p := range calls {
		ids = append(ids, decode[task.Result](servers[i%4], p).TaskID)
	}
	for i, id := range ids {
		calls[i] = servers[i%4].begin("merge_task", args{"task_id": id, "strategy": []string{"squash", "merge"}[i%2]})
	}
	for i, p := range calls {
		if m := decode[task.Merge](servers[i%4], p); !m.Merged {
			t.Errorf("%s: %s", m.Refused, m.Error)
		}
	}
	same(t, "the result", w.sh("git fsck --strict --no-dangling 2>&1; git rev-list --first-parent --count HEAD; git ls-files src | grep -c .; git status --short"),
		fmt.Sprintf("%d\n%d\nMM docs/guide.md\n?? notes", 1+size, 2+size))
}
