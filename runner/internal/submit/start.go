package submit

import (
	"context"
	"fmt"
	"time"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
)

// start records turns, all or none, and hands each to a supervisor. A ticket is held from
// before its record exists until the supervisor has it, so that a turn is never taken for
// lost while it starts, nor left running if this process dies.
func start(ctx context.Context, batch *store.Batch, all ...*submission) error {
	for _, s := range all {
		s.recoverClaimants(ctx)
	}
	if err := admitAll(ctx, batch, all); err != nil {
		return err
	}
	var starts []supervisor.Start
	for _, s := range all {
		defer s.ticket.Close()
		s.Finder.Remember(s.task)
		starts = append(starts, supervisor.Start{Task: s.task, Ticket: s.ticket, Orders: s.orders, Standby: s.standby})
	}
	err := supervisor.Spawn(all[0].store, starts...)
	if err != nil && batch != nil {
		return task.Refuse(task.RefusedFailed, "part of %s may have started: %w", batch.ID, err).
			Do(task.ActionList, "", "to see which")
	}
	return err
}

func admitAll(ctx context.Context, batch *store.Batch, all []*submission) error {
	shared := all[0].store
	unlock, err := shared.LockAdmission(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for _, s := range all {
		if err := s.checkClaims(); err != nil {
			return task.Within(s.label, err)
		}
	}
	if err := announce(ctx, all[0]); err != nil {
		return err
	}
	if batch != nil {
		if err := shared.SaveBatch(*batch); err != nil {
			return err
		}
	}
	if err = admit(all); err != nil {
		for _, s := range all {
			s.withdraw()
		}
	}
	return err
}

// admit gives every turn its place in the queue before it stores any, since a stored further turn cannot be withdrawn.
func admit(all []*submission) error {
	for _, s := range all {
		if err := s.join(); err != nil {
			return err
		}
	}
	for _, s := range all {
		if err := s.write(); err != nil {
			return fmt.Errorf("cannot write the state folder (COPPICE_HOME): %w", err)
		}
	}
	return nil
}

// join gives the turn its place in the queue.
func (s *submission) join() (err error) {
	name := s.turn.Settings.Backend
	entry := queue.Entry{
		Task: s.task.ID, Turn: len(s.task.Turns), Backend: queue.NewLimit(name, s.config.Backends[name].MaxParallel),
	}
	if b := s.task.Batch; b != nil {
		entry.Batch = queue.NewLimit(b.ID, b.Concurrency)
	}
	if store.IsID(s.config.Parent) {
		entry.Parent = s.config.Parent
	}
	var before []queue.Entry
	for _, other := range s.after {
		before = append(before, other.turn.Entry)
	}
	if s.ticket, err = s.store.Queue.Join(entry, s.config.MaxParallel, before...); err != nil {
		return err
	}
	s.turn.Entry = s.ticket.Entry
	return nil
}

func (s *submission) withdraw() {
	if s.ticket == nil {
		return
	}
	if !s.continues {
		_ = s.store.Delete(s.task)
	}
	_ = s.store.Queue.Leave(s.ticket.Entry, s.config.MaxParallel)
	s.ticket.Close()
}

// write stores the record last, since that is what makes the turn exist.
func (s *submission) write() error {
	draft := s.task
	log, err := s.store.OpenTranscript(draft)
	if err != nil {
		return err
	}
	defer log.Close()
	s.turn.Offset = log.Size()
	log.Begin(transcript.Start{
		TaskID: draft.ID, Turn: len(draft.Turns), Backend: s.turn.Settings.Backend, Cwd: draft.WorkDir(),
		Prompt: s.orders.Prompt, Inherited: s.sourceHistory, Comments: s.comments,
	})
	if s.turn.RestartedBy == "" { // the latest task stays the one that the caller named
		if err := s.store.Index(draft); err != nil {
			return err
		}
	}
	for _, alias := range s.claims() {
		if err := s.store.SetAlias(alias, draft.ID); err != nil {
			return err
		}
	}
	if !s.continues {
		if err := s.takeFreeSlot(draft); err != nil {
			return err
		}
		return s.store.Create(draft)
	}
	_, err = s.store.Update(draft.ID, func(t *state.Task) error {
		// A rewind leaves its conversation only as the files go back.
		if t.Name = draft.Name; s.req.FromTurn == nil {
			t.ConversationID = draft.ConversationID
		}
		if t.Worktree != nil {
			t.Worktree.HasSetup = draft.Worktree.HasSetup
		}
		if err := t.AddTurn(s.turn); err != nil {
			return err
		}
		if s.req.FromTurn != nil && t.Worktree == nil {
			t.RewindInPlace(draft.ConversationID)
		}
		if err := s.postMessage(t); err != nil {
			return err
		}
		return s.takeFreeSlot(t)
	})
	return err
}

// takeFreeSlot starts the turn at once if there is room. Otherwise its supervisor waits for a slot.
func (s *submission) takeFreeSlot(t *state.Task) error {
	if s.turn.Attached || s.req.NoAgent { // it needs no room: it runs no agent unattended, and somebody is waiting
		if err := s.store.Queue.Seize(s.turn.Entry); err != nil {
			return err
		}
		return t.Prepare(time.Now())
	}
	if t.AwaitsDependencies() {
		return nil
	}
	taken, err := s.store.Queue.Begin(s.turn.Entry, s.config.MaxParallel)
	if err != nil || !taken {
		return err
	}
	return t.Prepare(time.Now())
}
