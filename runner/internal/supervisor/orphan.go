package supervisor

import (
	"context"
	"errors"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/wake"
	"github.com/coppice/coppice/runner/task"
)

// errOrphaned is why a turn stops when its record or its place in the queue has gone, alone or with the whole
// state folder. Nobody could follow or cancel it any more. Its supervisor then writes nothing, since that would
// make the folder again; if the record still exists somewhere, its next reader ends the turn as lost.
var errOrphaned = errors.New("the turn was stopped, because its state folder, its record or its place in the " +
	"queue was moved or deleted")

// An orphanMonitor stops a turn that is orphaned.
type orphanMonitor struct {
	store     *store.Store
	ticket    *queue.Ticket
	interrupt context.CancelCauseFunc
	// stopped is set while it watches.
	stopped chan struct{}
}

func (m *orphanMonitor) orphaned() bool {
	return m.store.Deleted(m.ticket.Task) || !m.store.Queue.Holds(m.ticket)
}

// start watches until stop is called. It is for a turn that has its slot: hundreds may be queued,
// and a user has only 128 inotify instances. It watches nothing that other tasks write to, so it sees a
// deletion at once, and a move at the next tick.
func (m *orphanMonitor) start() {
	if m.stopped == nil {
		m.stopped = make(chan struct{})
		go m.watch(m.stopped)
	}
}

func (m *orphanMonitor) stop() {
	if m.stopped != nil {
		close(m.stopped)
		m.stopped = nil
	}
}

func (m *orphanMonitor) watch(stopped <-chan struct{}) {
	hub := new(wake.Hub)
	defer hub.Close()
	waiter := hub.Watch(m.store.Queue.File(m.ticket.Entry), m.store.Dir(m.ticket.Task))
	defer waiter.Close()
	for !m.orphaned() {
		select {
		case <-waiter.Changed:
		case <-waiter.Tick:
		case <-stopped:
			return
		}
	}
	m.interrupt(interruption{task.Lost, errOrphaned.Error()})
}
