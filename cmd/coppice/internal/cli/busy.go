package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// busyLabels has the commands that can be slow, and what each is doing meanwhile.
var busyLabels = map[string]string{
	"run": "working", "batch": "working", "fork": "working", "rewind": "working", "comment": "working",
	"plan": "planning", "review": "reviewing", "digest": "reading", "brainstorm": "thinking",
	"watch": "waiting", "wait": "waiting", "cancel": "cancelling", "message": "sending",
	"list": "reading", "show": "reading", "diff": "comparing", "drop": "dropping", "sync": "syncing",
	"merge": "merging and checking", "publish": "checking and pushing", "undo": "undoing",
	"discard": "saving the work", "restore": "restoring", "gc": "freeing worktrees", "warm": "checking out",
	"models": "asking", "agents": "asking", "doctor": "checking",
}

// A busyLine counts a command's seconds on the terminal while the command prints nothing. Any output must hide
// it first. The zero value never shows.
type busyLine struct {
	mu    sync.Mutex
	label string
	began time.Time
	// timer draws the line, and is nil while that is hidden.
	timer *time.Timer
	// erase takes away what was drawn last.
	erase string
}

// enable lets the line show, if there is a label and a terminal.
func (b *busyLine) enable(label string) {
	if label != "" && isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb" {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.label, b.began = label, time.Now()
	}
}

// show draws the line after a second, and then every second until hide.
func (b *busyLine) show() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.label == "" || b.timer != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(time.Second, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.timer == timer {
			fmt.Fprintf(os.Stderr, "%s%s… %s", b.erase, b.label, time.Since(b.began).Round(time.Second))
			b.erase = "\r\x1b[K"
			timer.Reset(time.Second)
		}
	})
	b.timer = timer
}

func (b *busyLine) hide() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer != nil {
		b.timer.Stop()
		fmt.Fprint(os.Stderr, b.erase)
		b.timer, b.erase = nil, ""
	}
}

// print writes output in the line's place. The count then goes on below it, unless it would overwrite half a
// line, or the screen of a pager that reads the output.
func (b *busyLine) print(to *os.File, output string) {
	if output == "" {
		return
	}
	b.hide()
	_, _ = fmt.Fprint(to, output)
	if b.label != "" && strings.HasSuffix(output, "\n") && !isPipe(to) {
		b.show()
	}
}

func isPipe(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}
