package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/internal/queue"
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
		s.settleRivals(ctx)
	}
	if err := admitAll(ctx, batch, all); err != nil {
		return err
	}
	var starts []supervisor.Start
	for _, s := range all {
		defer s.ticket.Close()
		s.finder.Remember(s.record)
		starts = append(starts, supervisor.Start{Record: s.record, Ticket: s.ticket, Orders: s.orders})
	}
	err := supervisor.Spawn(all[0].store, starts...)
	if err != nil && batch != nil {
		return fmt.Errorf("part of %s may have started, and wait_tasks shows which: %w", batch.ID, err)
	}
	return err
}

func admitAll(ctx context.Context, batch *store.Batch, all []*submission) (err error) {
	state := all[0].store
	unlock, err := state.LockAdmission(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for _, s := range all {
		if err := errors.Join(ctx.Err(), s.checkClaims()); err != nil {
			return s.blame(err)
		}
	}
	if batch != nil {
		err = state.SaveBatch(*batch)
	}
	for _, s := range all {
		if err == nil {
			err = s.admit()
		}
	}
	for _, s := range all {
		if err != nil && s.ticket != nil {
			s.withdraw()
		}
	}
	return err
}

// claims are the aliases that the turn takes, by argument.
func (s *submission) claims() map[string]store.Alias {
	claims := map[string]store.Alias{}
	if s.record.Name != "" && (s.previous == nil || s.req.Name != "") {
		claims["name"] = store.NameAlias(s.record.Project(), s.record.Name)
	}
	if s.req.Branch != "" {
		claims["branch"] = store.BranchAlias(s.record.Project(), s.req.Branch)
	}
	if s.record.ConversationID != "" {
		claims["conversation_id"] = store.ConversationAlias(s.record.ConversationID)
	}
	return claims
}

// settleRivals keeps a task that has lost its supervisor from holding a name, a
// conversation or a slot. It may wait, so it runs outside the admission lock.
func (s *submission) settleRivals(ctx context.Context) {
	for _, alias := range s.claims() {
		if id, _ := s.store.Aliased(alias); id != "" && id != s.record.ID {
			_, _ = supervisor.Settle(ctx, s.store, id)
		}
	}
	admitted, _ := s.store.Queue.Admitted(s.config.MaxParallel)
	supervisor.Reap(ctx, s.store, slices.DeleteFunc(admitted, func(e queue.Entry) bool { return e.Task == s.record.ID }))
}

func (s *submission) checkClaims() error {
	for argument, alias := range s.claims() {
		id, err := s.store.Aliased(alias)
		if err != nil {
			return err
		}
		rival, err := s.store.Load(id)
		switch {
		case err != nil || id == s.record.ID:
		case !rival.Finished():
			return fmt.Errorf("%s: it is in use by %s, which is still %s", argument, rival.Label(), rival.Turn().Status)
		case argument == "name" && rival.Review == task.Pending:
			return fmt.Errorf("name: it is in use by %s, whose work is pending; merge, discard or continue that task, or choose another name", rival.Label())
		}
	}
	return nil
}

func (s *submission) admit() (err error) {
	name := s.turn.Settings.Backend
	entry := queue.Entry{Task: s.record.ID, Turn: len(s.record.Turns), Backend: queue.NewLane(name, s.config.Backends[name].MaxParallel)}
	if b := s.record.Batch; b != nil {
		entry.Batch = queue.NewLane(b.ID, b.Concurrency)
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
	s.turn.Entry, s.turn.Status = s.ticket.Entry, task.Queued
	begun := false
	// One that has yet to take in its dependencies decides for itself when.
	if b := s.record.Batch; b == nil || len(b.DependsOn) == 0 || s.record.Worktree.HandedOut {
		begun, err = s.store.Queue.Begin(s.turn.Entry, s.config.MaxParallel)
	}
	if begun {
		s.turn.Status = task.Running
	}
	if err == nil {
		err = s.write()
	}
	if err != nil {
		return fmt.Errorf("cannot write the state folder (COPPICE_HOME): %w", err)
	}
	return nil
}

func (s *submission) withdraw() {
	if s.previous == nil {
		_ = s.store.Delete(s.record)
	}
	_ = s.store.Queue.Leave(s.ticket.Entry, s.config.MaxParallel)
	s.ticket.Close()
}

// write saves the record last, since that is what makes the turn exist.
func (s *submission) write() error {
	r, request := s.record, s.orders.Request
	if err := os.MkdirAll(filepath.Dir(r.StreamFile), 0o700); err != nil {
		return err
	}
	log, err := transcript.Open(s.store.Transcript(r))
	if err != nil {
		return err
	}
	defer log.Close()
	s.turn.Offset = log.Size()
	log.Log("task_start", struct {
		TaskID  string `json:"task_id"`
		Turn    int    `json:"turn"`
		Backend string `json:"backend"`
		Cwd     string `json:"cwd"`
		Prompt  string `json:"prompt"`
	}{r.ID, len(r.Turns), s.turn.Settings.Backend, request.Dir, request.Prompt})
	if err := s.store.Index(r); err != nil {
		return err
	}
	for _, alias := range s.claims() {
		if err := s.store.SetAlias(alias, r.ID); err != nil {
			return err
		}
	}
	return s.store.Save(r)
}
