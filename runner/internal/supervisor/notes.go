package supervisor

import (
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
)

// earlyNotes are what an agent prints as it starts. They wait for the line that opens its
// session, so that this comes first in the transcript. The methods need the host's lock.
type earlyNotes struct {
	notes []backend.Note
	// timer is set while notes are held. It frees those of an agent that hangs at its start.
	timer *time.Timer
}

func (h *host) holdNotes() {
	const longest = 10 * time.Second
	h.early.timer = time.AfterFunc(longest, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.releaseNotes()
	})
}

// logEvent writes an agent's event to the transcript, or holds it.
func (h *host) logEvent(event backend.Event) {
	const most = 100
	if note, ok := event.(backend.Note); ok && h.early.timer != nil && len(h.early.notes) < most {
		h.early.notes = append(h.early.notes, note)
		return
	}
	if _, opens := event.(backend.Session); !opens {
		h.releaseNotes()
	}
	h.log.Agent(event)
	h.releaseNotes()
}

func (h *host) releaseNotes() {
	if h.early.timer != nil {
		h.early.timer.Stop()
	}
	for _, note := range h.early.notes {
		h.log.Agent(note)
	}
	h.early = earlyNotes{}
}
