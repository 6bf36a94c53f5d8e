package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// A clock stands still while a request waits for its answer.
type clock struct {
	mu sync.Mutex
	// open counts the requests. While there are any, pausedAt is set, and resumed is yet to be closed.
	open     int
	pausedAt time.Time
	resumed  chan struct{}
	paused   time.Duration
}

func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open++; c.open == 1 {
		c.pausedAt, c.resumed = time.Now(), make(chan struct{})
	}
}

func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open--; c.open == 0 {
		close(c.resumed)
		c.paused, c.resumed = c.paused+time.Since(c.pausedAt), nil
	}
}

// now returns the time less all the pauses, and during a pause a channel that is closed at its end.
func (c *clock) now() (now time.Time, resumed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open > 0 {
		return c.pausedAt.Add(-c.paused), c.resumed
	}
	return time.Now().Add(-c.paused), nil
}

// reaches waits until the clock is at a deadline, which may move on. It returns false if ctx ends first.
func (c *clock) reaches(ctx context.Context, deadline func() time.Time) bool {
	for ctx.Err() == nil {
		now, resumed := c.now()
		var due <-chan time.Time
		if left := deadline().Sub(now); resumed == nil && left <= 0 {
			return true
		} else if resumed == nil {
			due = time.After(left)
		}
		select {
		case <-due:
		case <-resumed:
		case <-ctx.Done():
		}
	}
	return false
}

// StartTimeLimits runs the time limits only while the agent does.
func (h *host) StartTimeLimits() (active, stop func()) {
	running, stop := context.WithCancel(context.Background())
	limit := func(deadline func() time.Time, reason task.Reason, message string) {
		if h.clock.reaches(running, deadline) {
			h.stopAgent(interruption{reason, message})
		}
	}
	if wall := wallLimit(h.store, h.turn()); wall > 0 {
		go limit(func() time.Time { return h.began.Add(wall) },
			task.WallTimeout, fmt.Sprintf("the turn reached its limit of %s (max_ms)", wall))
	}
	silence := milliseconds(h.turn().Settings.TimeoutMS, h.store.Config.IdleTimeout)
	if silence == 0 {
		return func() {}, stop
	}
	var heard atomic.Pointer[time.Time]
	active = func() {
		now, _ := h.clock.now()
		heard.Store(&now)
	}
	active()
	go limit(func() time.Time { return heard.Load().Add(silence) },
		task.IdleTimeout, fmt.Sprintf("the agent was silent for %s (timeout_ms)", silence))
	return active, stop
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
