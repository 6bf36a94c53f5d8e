package supervisor

import (
	"context"
	"errors"
	"sync"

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
	started   sync.Once
}

func (m *orphanMonitor) orphaned() bool {
	return m.store.Deleted(m.ticket.Task) || !m.store.Queue.Holds(m.ticket)
}

// start watches for the rest of the process's life. It is for a turn that has its slot: hundreds may be queued,
// and a user has only 128 inotify instances. It watches nothing that other tasks write to, so it sees a
// deletion at once, and a move at the next tick.
func (m *orphanMonitor) start() {
	m.started.Do(func() { go m.watch() })
}

func (m *orphanMonitor) watch() {
	waiter := new(wake.Hub).Watch(m.store.Queue.File(m.ticket.Entry), m.store.Dir(m.ticket.Task))
	for !m.orphaned() {
		select {
		case <-waiter.Changed:
		case <-waiter.Tick:
		}
	}
	m.interrupt(interruption{task.Lost, errOrphaned.Error()})
}
