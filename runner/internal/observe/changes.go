package observe

import (
	"context"
	"os"
	"time"
)

// Changes is for a dashboard. The ticks find a supervisor that has died.
func (o Observer) Changes(ctx context.Context, changed func()) error {
	if err := o.Store.Init(); err != nil {
		return err
	}
	o.Store.Pulse()
	waiter, seen := o.Hub.Watch(o.Store.PulseFile()), time.Time{}
	defer waiter.Close()
	for {
		line, _ := o.Store.Queue.Entries()
		if info, err := os.Stat(o.Store.PulseFile()); err != nil || !info.ModTime().Equal(seen) || len(line) > 0 {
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
