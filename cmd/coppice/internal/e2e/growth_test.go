//go:build unix

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// beforeEachGit returns the world with a git that first runs a script, which sees git's arguments.
func (w *world) beforeEachGit(script string) *world {
	dir, err := os.MkdirTemp(w.dir, "bin")
	must(w.t, err)
	must(w.t, os.WriteFile(dir+"/script", []byte(script+"\nexec "+bin+"/git \"$@\"\n"), 0o600))
	// Another process writes the program: a file that this one has open for writing may be busy in a child.
	w.sh(fmt.Sprintf(`cd %s; { echo '#!%s/sh'; cat script; } >git; chmod +x git`, dir, bin))
	return w.with("PATH=" + dir + ":" + bin)
}

func TestMemoryDoesNotFollowTheDiff(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.sh(`yes $(printf %0999d 1) | head -n 9000 >edited; git add -A; git commit -qm more; git repack -qad`)
	// With these, git dies if it takes or maps more than that at once.
	strict := w.with("GIT_ALLOC_LIMIT=5m", "GIT_MMAP_LIMIT=5m", "GOGC=50")
	id := strict.serve().work(`yes $(printf %0999d 1) | head -n 45000 >lines; tr -d '\n' <edited >one-line
		echo more >>edited`).TaskID

	c := strict.serve()
	peak := func() (kB int) { // 0 where there is no /proc
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.cmd.Process.Pid))
		if match := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); match != nil {
			kB, _ = strconv.Atoi(string(match[1]))
		}
		return kB
	}
	call[task.Diff](c, "diff_task", args{"task_id": id, "paths": []string{"edited"}})
	before := peak()
	page := call[task.Diff](c, "diff_task", args{"task_id": id})
	same(t, "the changes", page.Changes, []task.Change{
		{Path: "edited", Status: "modified", Added: 1}, {Path: "lines", Status: "added", Added: 45000},
		{Path: "one-line", Status: "added", Added: 1},
	})
	next := call[task.Diff](c, "diff_task", args{"task_id": id, "cursor": page.NextCursor})
	if grown := peak() - before; grown > 54_000 {
		t.Errorf("the server grew by %d kB for two pages of 54 MB", grown)
	}
	contains(t, "the diff as a resource", asJSON(c.await(c.send("resources/read",
		args{"uri": "coppice://tasks/" + id + "/diff"}))), "diff_task gives it in pages")

	strict.sh("coppice diff " + id + " >../patch")
	same(t, "the pages are the patch's start", w.sh(fmt.Sprint("head -c ", len(page.Patch+next.Patch), " ../patch"))+"\n",
		page.Patch+next.Patch)
	same(t, "the patch applied", w.sh("git apply --cached ../patch; git write-tree; git reset -q"), page.Revision)
	same(t, "a dry run", cli[task.Merge](strict, "merge", id, "--dry-run").Error, "")

	review := cli[struct{ Warnings []string }](strict, "review", id, "--backend", "agy")
	contains(t, "a review's warnings", lines(review.Warnings), "was not shown: lines, one-line")

	w.sh(`echo other >>edited; git commit -qam other`)
	contains(t, "the forecast", lines(c.diff(id, args{"stat_only": true}).Warnings), "whether that conflicts: edited")
}

func TestADiffAsJSONIsWholeAcrossItsPieces(t *testing.T) {
	w := newWorld(t)
	id := w.serve().work(`seq -f '€€€€"%.0f' 30000 >new`).TaskID
	same(t, "the patch in JSON", cli[task.Diff](w, "diff", id).Patch == w.coppice("diff", id).stdout, true)
}

func TestCtrlCStopsEachLongStepAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work(`echo work >new; echo kept >out.log`).TaskID
	w.sh(`echo uncommitted >>src/b.txt`)
	folder := strings.TrimSpace(w.coppice("path", id).stdout)
	// This git never ends, so a command that does not pass the signal on never does.
	slow := w.beforeEachGit(`case " $* " in *" status "* | *-index\ * | *" ls-files "* | *" read-tree "* | *" reset "*)
		mkdir $HOME/signalled && kill -INT $CALLER; exec ` + forever + `; esac`)
	interrupt := func(args ...string) {
		t.Helper()
		same(t, fmt.Sprint("the exit status of ", args), slow.asCaller(strings.Join(args, " ")), 130)
		w.sh("rmdir ../signalled") // it keeps two at once from sending a second Ctrl-C
	}
	w.write(folder+"/by-hand", "edit\n")
	for _, command := range [][]string{
		{"diff", id}, {"discard", id}, {"gc"}, {"gc", "--dry-run"}, {"merge", id}, {"review", "--backend", "agy"},
		{"run", "--worktree", "true"},
	} {
		interrupt(command...)
		same(t, "the task's files", w.sh("cd "+folder+"; cat new by-hand out.log"), "work\nedit\nkept")
	}
	same(t, "the tasks", len(c.list()), 1)

	stuck := w.beforeEachGit(`case " $* " in *" diff-tree "*) echo $$ >$HOME/next; mv $HOME/next $HOME/git.pid
		exec ` + forever + `; esac`).serve()
	diffing := stuck.begin("diff_task", args{"task_id": id})
	eventually(t, "git has begun", func() bool { return w.has("../git.pid") })
	stuck.notify("notifications/cancelled", args{"requestId": diffing.id})
	eventually(t, "the cancelled call's git has ended", func() bool { return !alive(w.pid("git.pid")) })

	c.discard(id)
	interrupt("restore", id)
	c.discard(id, args{"restore": true})
	same(t, "the restored files", w.sh("cd "+folder+"; cat new by-hand out.log"), "work\nedit\nkept")
}

// gitCommandsOf runs a command, and returns the name of each git command that it ran.
func (w *world) gitCommandsOf(args ...string) []string {
	w.t.Helper()
	w.write("../git.log", "")
	out := w.beforeEachGit(`(while [ "$1" = -c ]; do shift 2; done; echo "$1" >>$HOME/git.log)`).coppice(args...)
	same(w.t, fmt.Sprint("the exit status of ", args, out.stderr), out.code, 0)
	return strings.Fields(w.read("../git.log"))
}

func TestGitProcessesDoNotFollowTheTasks(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	const tasks = 8
	var plan []args
	for i := range tasks {
		c.work(fmt.Sprint("echo log >run.log; echo new >new-", i), args{"name": fmt.Sprint("t", i)})
		plan = append(plan, args{"prompt": "true", "edit_scope": []string{fmt.Sprint("new-", i)}})
	}
	if !w.has(w.state + "/manifests") {
		t.Skip("this file system's stamps are not relied on, so each look is a full scan")
	}
	own := slices.DeleteFunc(w.gitCommandsOf("diff", "t0"), func(command string) bool {
		return command == "rev-parse" || command == "config" || command == "version"
	})
	if len(own) > 2 {
		t.Errorf("a small diff ran %q", own)
	}
	w.sh(`echo moved >>src/b.txt; git commit -qam moved`)
	w.write("../plan.json", asJSON(args{"tasks": plan}))
	for _, command := range [][]string{{"batch", "../plan.json", "--dry-run"}, {"list"}, {"gc", "--dry-run"}, {"gc"}} {
		if ran := w.gitCommandsOf(command...); len(ran) >= tasks {
			t.Errorf("%s ran %q for %d tasks", command, ran, tasks)
		}
	}
	contains(t, "a freed task's work", c.diff("t7").Patch, "+new")
}
