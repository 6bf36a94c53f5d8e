//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// A screen is a program in a terminal of tmux's.
type screen struct{ *world }

func (w *world) terminal(command string) screen {
	w.t.Helper()
	needs(w.t, "tmux")
	s := screen{w.with("LC_ALL=C.UTF-8", "SHELL="+filepath.Join(bin, "sh"))}
	s.tmux("new-session", "-d", "-x", "80", "-y", "24", command+"; echo ended with $?; read _")
	w.t.Cleanup(func() { s.tmux("kill-server") })
	return s
}

func (s screen) tmux(args ...string) string {
	s.t.Helper()
	out := run(s.command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", s.dir + "/tmux"}, args...)...))
	if out.code != 0 {
		s.t.Fatalf("tmux %q: %+v", args, out)
	}
	return out.stdout
}

func (s screen) press(keys ...string) screen {
	for _, key := range keys {
		s.tmux("send-keys", key)
	}
	return s
}

// shows waits until the screen matches, and returns it.
func (s screen) shows(pattern string) (text string) {
	s.t.Helper()
	shown := false
	defer func() {
		if !shown {
			s.t.Log(text)
		}
	}()
	eventually(s.t, "the screen shows "+pattern, func() bool {
		text = s.tmux("capture-pane", "-p")
		shown = regexp.MustCompile(pattern).MatchString(text)
		return shown
	})
	return text
}

// Package tui tests the keys and the views against a fake runner.
func TestTheDashboardTakesATaskFromStartToMerge(t *testing.T) {
	w := newWorld(t)
	s := w.terminal("coppice ui")
	s.shows("No tasks here yet")
	wait, open := w.gate()
	s.press("n", "echo one >new; echo hold''ing; "+wait, "Enter").shows(`(?s)running +sh.*\nholding\n`)
	open()
	s.shows(`(?s)to review +sh .* 1\n.*== done`)
	s.press("c", "echo two >other", "Enter").shows(`to review +sh .* 2\n`)
	s.press("m").shows(`(?s)file 1 of 2.*\+one.*press m again`)
	s.press("]").shows(`\+two`)

	s.press("m").shows("y/n +Merge")
	w.in(w.sh("coppice path latest")).write("unseen", "x")
	s.press("y").shows("Refused: stale_revision")
	s.press("Enter").shows("file 1 of 3")
	s.press("m").shows("y/n +Merge .* into main at")
	s.press("Y").shows("merged into main")
	same(t, "what landed", w.sh("cat new other unseen"), "one\ntwo\nx")

	s.press("Enter", "u", "y").shows("taken back")
	same(t, "after an undo", w.has("new"), false)
	s.press("d", "y").shows(`discarded +sh`)
	s.press("R").shows("to review +sh")
	s.press("s").shows(`^[^C]*[$#] *\n`)
	s.press("cat new >~/seen; exit", "Enter").shows("to review +sh")
	same(t, "what the shell saw", w.read("../seen"), "one\n")
	s.press("q").shows("ended with 0")
}

func TestTheDashboardFollowsOtherProcessesAndTheTerminalsSize(t *testing.T) {
	w := newWorld(t)
	s, c := w.terminal("coppice ui"), w.serve()
	c.work("echo x >src/b.txt", args{"name": "stray", "edit_scope": []string{"docs"}})
	w.sh("echo y >src/b.txt; git commit -qam rival")
	id := c.start("@say Thinking.\n@run "+forever, onAgy, args{"name": "busy", "auto_approve": true}).TaskID
	s.shows(`(?s)busy.*running +agy .* 100.*SC stray`)
	s.press("g", "x").shows("Cancel busy")
	s.press("y").shows("cancelled +agy")
	ended(t, c.wait(id), task.Error, task.Cancelled)
	s.tmux("resize-window", "-x", "131", "-y", "40")
	s.shows(`^.*\n.{125}FILES\n(.*\n){37}`)
}

func TestTheDashboardNoticesACommitInAnotherRepository(t *testing.T) {
	w := newWorld(t)
	w.serve().work("echo x >src/b.txt", args{"name": "far"})
	s := w.terminal("mkdir ~/away; cd ~/away; coppice ui --all")
	s.shows(`\n {5}\[\w+\] far.*to review`)
	w.sh("echo y >src/b.txt; git commit -qam rival")
	s.shows(`\n {3}C \[\w+\] far`)
}

func TestATerminalGetsHeadersColourAndSignsOfLife(t *testing.T) {
	w := newWorld(t)
	wait, open := w.gate()
	w.serve().hold("echo new >new", wait, isolated)
	s := w.with("GIT_PAGER=cat").terminal("coppice wait; coppice diff latest; NO_COLOR=1 coppice diff latest")
	s.shows(`waiting… \d+s`)
	open()
	lacks(t, "the screen", s.shows(`(?s)TASK +NAME +STATUS.*ended with 0`), "waiting…")
	coloured := s.tmux("capture-pane", "-p", "-e")
	same(t, "added lines in all, and in green", fmt.Sprint(strings.Count(coloured, "+new"), strings.Count(coloured, "32m+new")), "2 1")
	contains(t, "piped", w.coppice("ui").stderr, "needs a terminal")
}

func TestTheCountOfSecondsGoesOnBelowATranscript(t *testing.T) {
	w := newWorld(t)
	wait, open := w.gate()
	w.write("../work", "echo holding; "+wait+"; echo released")
	s := w.terminal("coppice run --exec 'sh ~/work'")
	s.shows(`\nholding\nworking… \d+s`)
	open()
	lacks(t, "the screen", s.shows(`(?s)\nholding\nreleased\n.*ended with 0`), "working…")
}

func TestTheDashboardSteersATask(t *testing.T) {
	w, c := agyWorld(t)
	id := c.start(lines([]string{script("one"), script("two"), script("three"), "@ask Which colour?"}),
		args{"ask": true, "name": "job"}).TaskID
	s := w.terminal("coppice ui")
	s.shows(`(?s)1 to answer.*\n\? +job.*asks you`)
	s.press("t", "@write unwanted x", "Tab", "Enter").shows("M msg_1, queue, waiting: @write unwanted x")
	s.press("t", "@write wanted x", "Enter").shows("(?s)M msg_2, queue.*cannot be steered")
	s.press("w").shows("2  msg_1")
	s.press("2").shows("msg_1 is withdrawn")

	s.press("o").shows("│ sh -c 'echo >one'")
	cli[task.Answered](w, "answer", id, "req_1", "deny")
	c.watch(id, args{"wait": true})
	s.shows("(?s)>one.*no longer waits")
	s.press("y", "Enter").shows(`o opens.*>two`)
	s.press("o", "n", "Leave it.", "Enter").shows(`o opens.*>three`)
	contains(t, "the agent's prompt", w.lastAgyCall().Prompt, "Leave it.")
	s.press("o", "A").shows(`o opens.*Which colour`)
	s.press("o", "t", "Teal", "Enter").shows(`done +agy`)
	contains(t, "what the agent was told", asJSON(w.agyCalls()), "Teal")
	same(t, "what ran", w.sh("git status --short"), "?? three\n?? wanted")
}
