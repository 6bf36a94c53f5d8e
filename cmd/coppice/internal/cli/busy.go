package cli

import (
	"fmt"
	"os"
	"sync"
	"time"
)

// busyLabels has the commands that can be slow and print nothing meanwhile.
var busyLabels = map[string]string{
	"wait": "waiting", "cancel": "cancelling", "diff": "comparing", "merge": "merging and checking", "undo": "undoing",
	"discard": "saving the work", "restore": "restoring", "gc": "freeing worktrees", "warm": "checking out",
	"models": "asking", "agents": "asking", "doctor": "checking", "run": "starting", "batch": "starting",
	"plan": "starting", "review": "starting", "digest": "reading", "brainstorm": "starting", "drop": "dropping", "sync": "syncing",
	"publish": "checking and pushing",
}

// showBusy counts the seconds on a terminal until stop is called, which any output must do first.
func showBusy(label string) (stop func()) {
	if label == "" || !isTerminal(os.Stderr) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	done, began := make(chan struct{}), time.Now()
	var counting sync.WaitGroup
	counting.Go(func() {
		for erase := ""; ; erase = "\r\x1b[K" {
			select {
			case <-done:
				fmt.Fprint(os.Stderr, erase)
				return
			case <-time.After(time.Second):
				fmt.Fprintf(os.Stderr, "%s%s… %s", erase, label, time.Since(began).Round(time.Second))
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		counting.Wait()
	})
}
