//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// notePIDs is how an agent tells the test of itself and of its supervisor.
const notePIDs = "echo $$ >~/agent; echo $PPID >~/supervisor; "

// kill ends a process that this test caused to start.
func (w *world) kill(name string) {
	w.t.Helper()
	pid := w.pid(name)
	must(w.t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(w.t, name+" is dead", func() bool { return !alive(pid) })
}

func (w *world) recordFile(id string) string { return w.state + "/records/" + id + "/record.json" }

func TestATaskOutlivesAKilledServerOrCLI(t *testing.T) {
	w := newWorld(t)
	wait, open := w.gate()
	doomed := w.serve()
	background := doomed.hold("echo 1 >one", wait+"; echo finished", isolated)
	doomed.begin("general_task", args{"name": "blocked", "prompt": "echo holding; " + forever})
	terminal := w.command("coppice", "run", "--name", "terminal", "echo holding; "+forever)
	must(t, terminal.Start())

	c := w.serve()
	eventually(t, "all three exist", func() bool { return len(c.list()) == 3 })
	c.held("blocked")
	c.held("terminal")
	doomed.kill()
	must(t, terminal.Process.Kill())
	_ = terminal.Wait()

	same(t, "running tasks", len(w.serve().list(args{"status": "running"})), 3)
	open()
	same(t, "response", c.wait(background.TaskID).Response, "holding\nfinished")
	ended(t, c.cancel("blocked"), task.Error, task.Cancelled)
	same(t, "coppice cancel", w.coppice("cancel", "terminal").code, 0)
}

// strays starts processes that try to get away: into a new session, out from under
// their parent, and without their environment.
const strays = `
	setsid sh -c 'echo $$ >~/session; exec sleep 3600' &
	(setsid sh -c 'echo $$ >~/orphan; exec sleep 3600' >/dev/null 2>&1 &)
	(env -i PATH="$PATH" HOME="$HOME" sh -c 'echo $$ >~/bare; exec sleep 3600' &)
	until [ -s ~/session ] && [ -s ~/orphan ] && [ -s ~/bare ]; do sleep 0.01; done
`

func (w *world) allGone(names ...string) {
	w.t.Helper()
	for _, name := range names {
		if alive(w.pid(name)) {
			w.t.Errorf("the %s process is still running", name)
			w.kill(name)
		}
	}
}

func TestTheWholeProcessTreeEndsAndTheWorkIsKept(t *testing.T) {
	t.Parallel()
	needs(t, "setsid")
	for _, reason := range []task.Reason{task.Completed, task.Cancelled, task.IdleTimeout, task.WallTimeout, task.Lost} {
		t.Run(string(reason), func(t *testing.T) {
			w := newWorld(t)
			c := w.serve()
			wait, open := w.gate()
			limit := map[task.Reason]args{task.IdleTimeout: {"timeout_ms": 3000}, task.WallTimeout: {"max_ms": 3000}}[reason]
			id := c.hold(notePIDs+"echo kept >new"+strays, wait, isolated, limit).TaskID
			waiting := c.begin("wait_tasks", args{"task_ids": []string{id}})
			switch reason {
			case task.Completed:
				open()
			case task.Cancelled:
				c.cancel(id)
			case task.Lost:
				w.kill("supervisor")
			}
			same(t, "the waiter's reason", decode[task.Waited](c, waiting).Tasks[0].FinishedReason, reason)
			w.allGone("agent", "session", "orphan", "bare")
			r := c.wait(id)
			ended(t, r, reason.Status(), reason)
			same(t, "files_touched", r.FilesTouched, paths("new"))
			same(t, "the pinned work", w.sh("git show refs/coppice/"+id+"/work:new"), "kept")
		})
	}
}

func TestWhatIgnoresSIGTERMIsKilled(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	const stubborn = `sh -c 'trap ": >~/warned" TERM; echo $$ >~/child; while :; do sleep 1 & wait; done' & until [ -s ~/child ]; do sleep 0.01; done`
	ended(t, c.run(stubborn+"; echo bye"), task.Success, task.Completed)
	w.allGone("child")
	same(t, "it got SIGTERM first", w.has("../warned"), true)

	r := c.cancel(c.hold(notePIDs+"trap '' TERM", forever).TaskID)
	ended(t, r, task.Error, task.Cancelled)
	same(t, "exit_code", r.ExitCode, nil)
	w.allGone("agent")
}

func TestAPipeHeldFromOutsideDelaysNothing(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	id := c.hold(notePIDs, wait+"; printf 'last words'").TaskID
	held, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", w.pid("agent")), os.O_WRONLY, 0)
	if err != nil {
		t.Skip("cannot reach another process's pipe:", err)
	}
	defer held.Close()
	open()
	same(t, "response", c.wait(id).Response, "holding\nlast words")
}

func TestLimitsFromTheEnvironmentAndOutputThatResetsTheIdleClock(t *testing.T) {
	w := newWorld(t)
	ended(t, w.with("AGY_MCP_IDLE_TIMEOUT_MS=50").serve().run(forever), task.Timeout, task.IdleTimeout)
	c := w.with("AGY_MCP_IDLE_TIMEOUT_MS=1500", "AGY_MCP_PRINT_TIMEOUT_MS=3000").serve()
	dots, unlimited := c.start("while :; do printf . >&2; sleep 0.05; done"), c.start(forever, args{"timeout_ms": 0})
	for _, h := range []*task.Handle{dots, unlimited} {
		ended(t, c.wait(h.TaskID), task.Timeout, task.WallTimeout)
		contains(t, "the events", w.read(h.TranscriptFile), `"kind":"wall"`)
	}
}

func TestALostTaskWithoutItsWorktreeEndsWaitsAndTails(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	h := c.hold(notePIDs, forever, isolated)
	tail := make(chan output)
	go func() { tail <- w.coppice("watch", h.TaskID) }()
	must(t, os.RemoveAll(h.Worktree.Path))
	w.kill("supervisor")
	out := <-tail
	same(t, "the tail's exit status", out.code, 1)
	contains(t, "the tail", out.stdout, "== done: status=ERROR")
	r := c.wait(h.TaskID)
	ended(t, r, task.Error, task.Lost)
	contains(t, "audit_note", r.AuditNote, "is gone")
	same(t, "a further turn", c.run("ls", args{"continue_task": h.TaskID}).Response, "docs\nsrc")
}

func TestAfterARebootNothingRunsAndNoReusedPIDIsSignalled(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.hold(notePIDs+"echo kept >new", "exec "+forever, isolated, args{"name": "job"}).TaskID
	c.kill()
	w.kill("supervisor")
	w.kill("agent")

	bystander := w.command("sleep", "3600")
	bystander.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	must(t, bystander.Start())
	record := w.read(w.recordFile(id))
	reused := strings.Replace(record, fmt.Sprintf(`"pid":%d,`, w.pid("agent")), fmt.Sprintf(`"pid":%d,`, bystander.Process.Pid), 1)
	same(t, "the record names the bystander", reused != record, true)
	w.write(w.recordFile(id), reused)

	c = w.serve()
	same(t, "the list", c.list()[0].FinishedReason, task.Lost)
	same(t, "the bystander is alive", alive(bystander.Process.Pid), true)
	_, _ = bystander.Process.Kill(), bystander.Wait()
	same(t, "entries in the queue", len(w.queue()), 0)
	c.land("job", args{"allow_unfinished": true})
	same(t, "the work", w.read("new"), "kept\n")
}

func TestABadRecordIsReportedAndHarmsNoOtherTask(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	cut, hollow, newer, sound := c.work("touch a"), c.work("touch b"), c.work("touch c"), c.work("touch d")
	w.write(w.recordFile(cut.TaskID), w.read(w.recordFile(cut.TaskID))[:100])
	w.write(w.recordFile(hollow.TaskID), `{"version":1,"id":"`+hollow.TaskID+`","turns":[null]}`)
	w.write(w.recordFile(newer.TaskID), `{"version":99,"turns":"another shape"}`)

	list := call[task.List](c, "list_tasks")
	same(t, "tasks", len(list.Tasks), 1)
	contains(t, "warnings", lines(list.Warnings), cut.TaskID+" is damaged", hollow.TaskID+" is damaged", "format 99")
	contains(t, "a damaged one", c.refusal("merge_task", args{"task_id": cut.TaskID}), "refs/coppice/"+cut.TaskID+"/work")
	contains(t, "a newer one", c.refusal("discard_task", args{"task_id": newer.TaskID}), "upgrade Coppice")
	c.land(sound.TaskID)
	c.work("true")
}

func TestAnUnwritableStateFolderIsNamed(t *testing.T) {
	w := newWorld(t)
	for _, env := range []string{"COPPICE_HOME=src/a.txt/state", "AGY_MCP_STATE_DIR=src/a.txt/logs"} {
		contains(t, env, w.with(env).serve().refusal("general_task", args{"prompt": "touch started"}), "cannot write the state folder", "src/a.txt")
	}
	same(t, "it started", w.has("started"), false)
}

// inNamespace runs a script as root of a user and mount namespace of its own.
func (w *world) inNamespace(setUp, script string) output {
	w.t.Helper()
	needs(w.t, "unshare")
	if out := run(w.command("unshare", "-rm", "sh", "-ec", setUp)); out.code != 0 {
		w.t.Skip("no private namespace here:", out.stderr)
	}
	return run(w.command("unshare", "-rm", "sh", "-c", setUp+"\n"+script))
}

func TestAFullDiskGivesClearErrorsAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	wait, _ := w.gate()
	out := w.inNamespace(`mkdir -p "$COPPICE_HOME"; mount -t tmpfs -o size=1m none "$COPPICE_HOME"`, `
		coppice run --worktree --name earlier 'echo 1 >one' >/dev/null
		coppice run --worktree --name during --background 'echo 2 >two; echo holding; `+wait+`' >/dev/null
		until coppice watch during --wait=false 2>&1 | grep -qx holding; do sleep 0.05; done
		cat /dev/zero >"$COPPICE_HOME/filler" 2>/dev/null
		coppice run 'touch started' 2>&1 >/dev/null | sed 's/^/new: /'
		echo >~/gate
		coppice watch during 2>&1 | sed 's/^/during: /'
		coppice list 2>&1 | sed 's/^/list: /'
		rm "$COPPICE_HOME/filler"
		coppice merge earlier && coppice merge during --allow-unfinished
		ls "$COPPICE_HOME/queue" | sed 's/^/left: /'`)
	for _, want := range []string{`new: .*state folder.*no space left`, `during: .*[nN]o space left`, `list: task_\w+\tearlier\tsuccess`} {
		if !regexp.MustCompile(want).MatchString(out.stdout) {
			t.Errorf("no line like %q in:\n%s%s", want, out.stdout, out.stderr)
		}
	}
	lacks(t, "the output", out.stdout, "left: ")
	same(t, "the files", w.sh("cat one two; ls"), "1\n2\ndocs\none\nsrc\ntwo")
}

func TestWatchingFallsBackToPolling(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"instances", "watches"} {
		t.Run(limit, func(t *testing.T) {
			w := newWorld(t)
			out := w.inNamespace("echo 0 >/proc/sys/user/max_inotify_"+limit, "coppice run 'echo one; sleep 0.3; echo two'")
			contains(t, "the transcript", out.stdout, "\none\ntwo\n", `"status":"success"`)
			same(t, "warnings", strings.Count(out.stderr, "polling instead"), 1)
		})
	}
}

func TestAServerHasOneWatcher(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	for range 3 {
		c.begin("wait_tasks", args{"task_ids": []string{c.hold("", forever).TaskID}})
	}
	if !w.has("/proc/self/fd") {
		t.Skip("no /proc here")
	}
	same(t, "inotify instances", w.sh(fmt.Sprintf("ls -l /proc/%d/fd 2>/dev/null | grep -c inotify", c.cmd.Process.Pid)), "1")
}

func TestHugeAndBrokenOutputBloatsNothing(t *testing.T) {
	w := newWorld(t)
	w.sh(fmt.Sprintf(`printf '#!%s/sh\n[ "$1" = --help ] || { head -c 100000000 /dev/zero | tr "\\0" x; echo; head -c 50000 %[1]s/agy; echo; }\nexec agy "$@"\n' >../noisy; chmod +x ../noisy`, bin))
	c := w.with("AGY_BIN=" + w.dir + "/noisy").serve()
	r := c.run("@say Fine.", onAgy)
	ended(t, r, task.Success, task.Completed)
	same(t, "response", r.Response, "Fine.")
	contains(t, "warnings", lines(r.Warnings), "more than 4 MiB")
	if size := len(w.read(r.StreamFile)) + len(w.read(r.TranscriptFile)); size > 1<<20 || len([]rune(r.Notes)) > 4000 {
		t.Errorf("the transcripts take %d bytes, and the notes %d", size, len(r.Notes))
	}
	for line := range strings.Lines(w.read(r.TranscriptFile)) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %.100q", line)
		}
	}
}
