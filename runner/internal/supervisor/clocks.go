package supervisor

import (
	"context"
	"fmt"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// Attend runs the time limits only while the agent does.
func (h *host) Attend() (active, stop func()) {
	idleLimit := h.store.Config.IdleTimeout
	if ms := h.turn.Settings.TimeoutMS; ms != nil {
		idleLimit = time.Duration(*ms) * time.Millisecond
	}
	clocks, stop := context.WithCancel(context.Background())
	after := func(wait time.Duration, reason task.Reason, message string) *time.Timer {
		return time.AfterFunc(wait, func() {
			if clocks.Err() == nil {
				h.limit(interruption{reason, message})
			}
		})
	}
	if h.wallLimit > 0 {
		after(time.Until(h.deadline), task.WallTimeout, fmt.Sprintf("the turn reached its limit of %s (max_ms)", h.wallLimit))
	}
	if idleLimit == 0 {
		return func() {}, stop
	}
	idle := after(idleLimit, task.IdleTimeout, fmt.Sprintf("the agent was silent for %s (timeout_ms)", idleLimit))
	return func() { idle.Reset(idleLimit) }, stop
}
