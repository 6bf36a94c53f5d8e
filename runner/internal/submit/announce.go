package submit

import (
	"context"
	"errors"

	"github.com/coppice/coppice/runner/internal/store"
)

type callKey struct{}

// WithCall returns a context whose turns are noted in a call before they exist.
func WithCall(ctx context.Context, call *store.Call) context.Context {
	return context.WithValue(ctx, callKey{}, call)
}

// announce notes in the context's call which turn is about to start. It runs under the admission lock, so whoever
// reads the note and then takes that lock finds the turn stored, unless it never will be.
func announce(ctx context.Context, first *submission) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	call, noted := ctx.Value(callKey{}).(*store.Call)
	if !noted || first.req.NoAgent { // a repeated call is to wait for the agent's turn, not for a drop before it
		return nil
	}
	started := store.Started{TaskID: first.task.ID, Turn: len(first.task.Turns), Submitted: first.turn.Submitted.UnixNano()}
	if first.task.Batch != nil && !first.continues {
		started.BatchID = first.task.Batch.ID
	}
	return call.Update(func(n *store.CallNote) { n.Started = started })
}

// WasAdmitted reports whether the turn that a call announced exists, and otherwise clears the call's note.
func WasAdmitted(ctx context.Context, s *store.Store, call *store.Call) (bool, error) {
	unlock, err := s.LockAdmission(ctx)
	if err != nil {
		return false, err
	}
	started := call.Note().Started
	t, err := s.Get(started.TaskID)
	unlock()
	switch {
	case err == nil && started.In(t):
		return true, nil
	case err == nil || errors.Is(err, store.ErrNotFound):
		return false, call.Update(func(n *store.CallNote) { n.Started = store.Started{} })
	}
	return false, err
}
