// Package control is how any process reaches a running turn: it stores a message or an answer in the task's
// record, and wakes the supervisor. It may import store and all that is below that.
package control

import (
	"errors"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
)

// ErrFinished is the error for a task that has no turn under way.
var ErrFinished = errors.New("the task has finished")

// send changes a running task's record. The signal goes before the save, while the record is locked: the
// supervisor waits for that lock, so a sender that is killed leaves nothing stored and unseen.
func send(s *store.Store, id string, signal queue.Signal, change func(*state.Task) error) (*state.Task, error) {
	return s.Update(id, func(t *state.Task) error {
		if t.Finished() {
			return ErrFinished
		}
		if err := change(t); err != nil {
			return err
		}
		s.Queue.Send(t.Turn().Entry, signal)
		return nil
	})
}

// Cancel stops a task's turn. It stores nothing, so that it works on a full disk.
func Cancel(s *store.Store, t *state.Task) {
	if !t.Finished() {
		s.Queue.Send(t.Turn().Entry, queue.Cancel)
	}
}
