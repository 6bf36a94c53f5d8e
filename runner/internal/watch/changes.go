package watch

import (
	"context"
	"os"
	"time"
)

// Changes is for a dashboard. The ticks find a supervisor that has died.
func (w Watcher) Changes(ctx context.Context, changed func()) error {
	if err := w.Store.Init(); err != nil {
		return err
	}
	w.Store.Pulse()
	waiter, seen := w.Hub.Watch(w.Store.PulseFile()), time.Time{}
	defer waiter.Close()
	for {
		line, _ := w.Store.Queue.Entries()
		if info, err := os.Stat(w.Store.PulseFile()); err != nil || !info.ModTime().Equal(seen) || len(line) > 0 {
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
