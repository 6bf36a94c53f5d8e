package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// StartTimeLimits runs the time limits only while the agent does.
func (h *host) StartTimeLimits() (active, stop func()) {
	attending, stop := context.WithCancel(context.Background())
	after := func(wait time.Duration, reason task.Reason, message string) *time.Timer {
		return time.AfterFunc(wait, func() {
			if attending.Err() == nil {
				h.stopAgent(interruption{reason, message})
			}
		})
	}
	if wall := wallLimit(h.store, h.turn()); wall > 0 {
		after(wall-time.Since(h.began), task.WallTimeout, fmt.Sprintf("the turn reached its limit of %s (max_ms)", wall))
	}
	silence := milliseconds(h.turn().Settings.TimeoutMS, h.store.Config.IdleTimeout)
	if silence == 0 {
		return func() {}, stop
	}
	idle := after(silence, task.IdleTimeout, fmt.Sprintf("the agent was silent for %s (timeout_ms)", silence))
	return func() { idle.Reset(silence) }, stop
}

// spend counts tokens against the turn's limit. It needs the host's lock.
func (h *host) spend(usage task.Usage) {
	h.tokens += usage.TotalTokens
	if limit := *cmp.Or(h.turn().Settings.MaxTokens, new(0)); limit > 0 && h.tokens > limit {
		message := fmt.Sprintf("the turn went past its limit of %d tokens (max_tokens)", limit)
		h.warn(message)
		h.stopAgent(interruption{task.TokenLimit, message})
	}
}
