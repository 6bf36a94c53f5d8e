//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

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

func TestTheDashboardMarksTasksOfOtherProcessesAndCancelsThem(t *testing.T) {
	w := newWorld(t)
	s, c := w.terminal("coppice ui"), w.serve()
	c.work(`echo x >src/b.txt; printf '\033[2J\033]0;owned\007' >docs/guide.md; cat docs/guide.md # 日本語の題名はとても長いので途中で切れます`, args{"name": "stray", "edit_scope": []string{"src"}})
	c.work("echo y >src/b.txt", args{"name": "rival"})
	id := c.start("@say Thinking.\n@run "+forever, onAgy, isolated, args{"name": "busy", "auto_approve": true}).TaskID
	s.shows(`(?s)busy.*running +agy .* 100.* C rival`)
	s.press("g", "x").shows("Cancel busy")
	s.press("y").shows("cancelled +agy")
	ended(t, c.wait(id), task.Error, task.Cancelled)
	s.press("/", "stray", "Enter").shows(`(?s)1 match.*SC stray`)
	s.press("Escape").shows("rival")
	s.press("?").shows("open a shell")
}

func TestTheDashboardFitsAnySizeWideCharactersAndAThousandTasks(t *testing.T) {
	w := newWorld(t)
	id := w.serve().run("# 日本語の題名はとても長いので途中で切れます 🌳 and so on, and so on").TaskID
	record, index := w.read(w.state+"/records/"+id+"/record.json"), w.read(w.state+"/index")
	for i, line := 0, index; i < 999; i++ {
		twin := fmt.Sprintf("task_%08x", i)
		w.write(w.state+"/records/"+twin+"/record.json", strings.ReplaceAll(record, id, twin))
		index += fmt.Sprintf("\n%d %s %s", time.Now().UnixNano(), twin, strings.Fields(line)[2])
	}
	w.write(w.state+"/index", index)
	s := w.terminal("coppice ui")
	s.shows("1000 tasks")
	s.press("G").shows(id)
	for _, size := range [][2]int{{80, 24}, {20, 4}, {131, 40}} {
		s.tmux("resize-window", "-x", strconv.Itoa(size[0]), "-y", strconv.Itoa(size[1]))
		if size[0] < 80 {
			s.shows("^Coppice  1000 tasks…\n")
			continue
		}
		rows := strings.Split(s.shows(fmt.Sprintf(`^.*\n.{%d}FILES\n(.*\n){%d}n new`, size[0]-6, size[1]-3)), "\n")
		column := func(row, word string) int { return ansi.StringWidth(strings.Split(row, word)[0]) }
		same(t, "where the state is, after wide characters", column(rows[2], "done"), column(rows[1], "STATE"))
	}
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

func TestTheDashboardLosesNoPromptAndActsOnNoOtherTask(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	w.write("../check", "if [ -e ~/strict ]; then "+wait+"; exit 1; fi")
	work := c.work("seq -f '%0200g' 9 >wide", args{"verify": "sh ~/check"})
	w.write("../strict", "")
	s := w.terminal("coppice ui")
	s.shows("to review +sh")
	s.press("m").shows(`added wide  \+9 -0`)
	s.press("Space").shows(`(?s)100%.*09\n`)
	s.press("m", "y").shows("(?s)merging +sh.*working…")
	s.press("q").shows("quitting when")
	s.press("n", "echo rea").shows("New task: echo rea")
	open()
	same(t, "a merge that waits for the first", c.merge(work.TaskID).Refused, task.RefusedVerifyFailed)
	s.press("dy; "+forever, "Enter").shows(`(?s)Refused: verify_failed · "seq.*the key C`)
	s.press("d", "y", "Enter").shows(`(?s)running +sh.*\nready\n`)
	same(t, "the first task", c.wait(work.TaskID).Review, task.Pending)

	first := c.list()[0].TaskID
	s.press("/", "running", "Enter").shows("1 match")
	second := c.hold("true", forever).TaskID
	c.cancel(first)
	s.shows(`(?s)running +sh.*cancelled +sh`)
	s.press("x", "y").shows("cancelled +sh")
	s.press("x").shows("has ended already")
	same(t, "the task that was not selected", c.watch(second).Status, task.Running)

	s.press("n", " ", "Enter").shows("missing required argument")
	s.press("Enter", "n", "x").shows("New task:  x")
}

func TestTheDashboardListsADiffsFilesAndAppliesIt(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	c.work("echo rival >src/f30", args{"name": "rival"})
	c.work("for i in $(seq 10 49); do echo line$i >src/f$i; done; echo x >stray", args{"name": "many", "edit_scope": []string{"src"}})
	s := w.terminal("coppice ui")
	s.shows("2 tasks")
	s.press("f").shows(`(?s)file 1 of 41.*\n {5}added src/f10  \+1 -0 *\n {5}added src/f11`)
	s.press("Space", "Space", "Space").shows(`(?s)file 41 of 41.*\n  S  added stray`)
	s.press("b").shows(`\n   C added src/f30`)
	s.press("[", "Enter").shows(`(?s)file 23 of 41.*\+line32`)
	lacks(t, "the zoomed screen", s.press("z").shows(`FILES\n.*many.*\n─`), " C rival")

	s.press("A").shows("y/n +Apply many")
	s.press("y").shows("Refused: scope")
	s.press("Enter", "j", "f").shows(`rival.*\n─.*file 1 of 1`)
	head := w.sh("git rev-parse HEAD")
	s.press("A", "y").shows("applied to .*, uncommitted")
	same(t, "the checkout", w.sh("git status --short; git rev-parse HEAD"), "?? src/f30\n"+head)
}

func TestALongDialogScrolls(t *testing.T) {
	s := newWorld(t).terminal("coppice ui")
	s.tmux("resize-window", "-x", "80", "-y", "10")
	lacks(t, "the top of the help", s.shows("No tasks here yet")+s.press("?").shows(`(?s)select a task.*more:`), "would conflict")
	lacks(t, "its end", s.press("G").shows(`would conflict\npress enter`), "select a task")
	s.press("g").shows("select a task")
}

func TestThePromptCanBeEditedAndLeft(t *testing.T) {
	s := newWorld(t).terminal("coppice ui")
	s.shows("No tasks here yet")
	s.press("n", "ho 世x界", "Left", "BSpace", "Home", "ec", "End", "C-j", "echo two").shows("New task: echo 世界↵echo two")
	s.press("Escape").shows("n new")
	s.press("n", "Enter").shows(`(?s)1 task ·.*\n世界\ntwo\n`)
}
