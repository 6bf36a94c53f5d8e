package watch

import (
	"context"
	"os"
	"time"
)

// Changes calls changed after any task is saved. It also polls while tasks or jobs are unfinished,
// since a crashed supervisor sends no signal.
func (w Watcher) Changes(ctx context.Context, changed func()) error {
	if err := w.Store.Init(); err != nil {
		return err
	}
	w.Store.Pulse()
	waiter, seen := w.Hub.Watch(w.Store.PulseFile()), time.Time{}
	defer waiter.Close()
	for {
		queued, _ := w.Store.Queue.Entries()
		busy := len(queued) > 0 || len(w.Store.UnfinishedJobs()) > 0
		if info, err := os.Stat(w.Store.PulseFile()); err != nil || !info.ModTime().Equal(seen) || busy {
			if err == nil {
				seen = info.ModTime()
			}
			changed()
		}
		select {
		case <-waiter.Changed:
			seen = time.Time{}
		case <-waiter.Tick:
		case <-ctx.Done():
			return nil
		}
	}
}
