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
	// hub is never closed: that takes the kernel some milliseconds, and the process is about to end.
	hub wake.Hub
}

func (m *orphanMonitor) orphaned() bool {
	return m.store.Deleted(m.ticket.Task) || !m.store.Queue.Holds(m.ticket)
}

// poll looks once a second until stop is called. It is for a turn that has no agent yet: hundreds may be
// queued, and a user has only 128 inotify instances.
func (m *orphanMonitor) poll() (stop func()) { return m.follow(m.hub.Watch()) }

// watch is poll that also notices at once.
func (m *orphanMonitor) watch() (stop func()) {
	s := m.store
	return m.follow(m.hub.Watch(s.Config.Home, s.Queue.Dir, s.Dir(m.ticket.Task)))
}

func (m *orphanMonitor) follow(waiter *wake.Waiter) (stop func()) {
	done := make(chan struct{})
	go func() {
		defer waiter.Close()
		for !m.orphaned() {
			select {
			case <-waiter.Changed:
			case <-waiter.Tick:
			case <-done:
				return
			}
		}
		m.interrupt(interruption{task.Lost, errOrphaned.Error()})
	}()
	return func() { close(done) }
}
