//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// fleeting matches what differs from run to run: ids, times, commits, dates and a repository's folder in the state.
var fleeting = regexp.MustCompile(`task_[0-9a-f]{8}|\d+\.\d+s| as [0-9a-f]{12}|\d{4}-\d\d-\d\d|worktrees/[0-9a-f]{8}`)

// walk follows a page of the manual as a reader would: it saves each file, and types each command at a terminal.
// What a command prints must be what the page shows below it.
func (w *world) walk(page string) {
	w.t.Helper()
	steps := walkStep.FindAllStringSubmatch(manual(w.t)["../../../../docs/"+page], -1)
	same(w.t, "the walk has steps", len(steps) > 5, true)
	for _, step := range steps {
		command, shown, file, content := step[1], step[2], step[3], step[4]
		if file != "" {
			w.write(file, content)
			continue
		}
		if dir, ok := strings.CutPrefix(command, "cd "); ok {
			w = w.in(dir)
			continue
		}
		printed := strings.ReplaceAll(w.typeCommand(command), w.dir, "/home/you")
		if lasting(printed) != lasting(strings.ReplaceAll("\n"+shown, "\n    ", "\n")) {
			w.t.Errorf("%s printed:\n%s", command, printed)
		}
	}
}

// lasting is the output without what differs from run to run, which includes the width of a table's columns.
func lasting(output string) string {
	output = fleeting.ReplaceAllString(strings.TrimSpace(output), "")
	output = strings.ReplaceAll(output, " \n", "\n") // a page has no space on a patch's empty line
	return regexp.MustCompile(`(\S)[ \t]+`).ReplaceAllString(output, "$1 ")
}

// typeCommand runs a command with its output on a plain terminal, and returns that output whatever the exit status.
func (w *world) typeCommand(command string) string {
	w.t.Helper()
	display, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(w.t, err)
	defer display.Close()
	must(w.t, unix.IoctlSetPointerInt(int(display.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(display.Fd()), unix.TIOCGPTN)
	must(w.t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(w.t, err)

	cmd := w.with("TERM=dumb", "NO_COLOR=1", "GIT_PAGER=cat").command("sh", "-c", command)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	must(w.t, cmd.Start())
	must(w.t, terminal.Close())
	printed, _ := io.ReadAll(display) // it ends with EIO, once no process has the terminal open
	_ = cmd.Wait()                    // the pages show refusals too
	return strings.ReplaceAll(string(printed), "\r\n", "\n")
}

func TestTheTutorialShowsWhatIsPrinted(t *testing.T) {
	// With a build cache of its own, this test would compile the standard library.
	tool, cache := filepath.Join(asks(t, "go", "env", "GOROOT"), "bin", "go"), asks(t, "go", "env", "GOCACHE")
	w := emptyWorld(t, "GOCACHE="+cache, "GOPROXY=off", "GOTOOLCHAIN=local").withPrograms(tool)
	w.sh("go telemetry off")
	// A newcomer has no agent and no config, and the state folder is the default one.
	w = w.with("COPPICE_HOME=", "COPPICE_CONFIG="+os.DevNull, "AGY_BIN="+w.path("no-agent"))
	w.in(w.dir).walk("tutorial.md")
}

func TestTheWalkThroughReviewShowsWhatIsPrinted(t *testing.T) {
	takesLong(t)
	w, c := reviewWorld(t)
	w.sh(`git rm -rq .; printf '%s\n' price=100 tax=20 currency=EUR region=eu stock=40 shipping=5 returns=30 weight=2 width=10 \
		height=4 log=off >shop.conf; git add -A; git commit -qm shop`)
	w.write("../draft", "sed -i.bak -e s/=100/=12/ -e s/tax=20/tax=0/ -e s/=off/=debug/ shop.conf; rm *.bak; echo Raised it.")
	w.write("../mend", "sed -i.bak -e s/=12/=120/ -e s/tax=0/tax=20/ shop.conf; rm *.bak; echo Mended both.")
	w.write("../mender", `if grep -q '^Address '; then . ~/mend; else . ~/draft; fi`)
	c.work("Raise the price by a fifth", args{"name": "raise", "verify": "grep -q price= *.conf"})
	w.sh("echo Shop >README; git add README; git commit -qm readme")

	w.walk("review.md")
}
