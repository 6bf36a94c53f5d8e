package submit

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
)

// start records the turn and hands it to a supervisor. The ticket is held from
// before the record exists until the supervisor has it, so that a turn is never
// taken for lost while it starts, nor left running if this process dies.
func (s *submission) start(ctx context.Context, request backend.Request) error {
	s.settleRivals(ctx)
	ticket, err := s.admit(ctx, request)
	if err != nil {
		return err
	}
	defer ticket.Close()
	return supervisor.Spawn(s.store, s.record, ticket, supervisor.Orders{Request: request, Fallbacks: s.fallbacks})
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
	line, _ := s.store.Queue.Entries()
	line = slices.DeleteFunc(queue.Admitted(line, s.config.MaxParallel), func(e queue.Entry) bool { return e.Task == s.record.ID })
	supervisor.Reap(ctx, s.store, line)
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

func (s *submission) admit(ctx context.Context, request backend.Request) (*queue.Ticket, error) {
	unlock, err := s.store.LockAdmission(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := errors.Join(ctx.Err(), s.checkClaims()); err != nil {
		return nil, err
	}
	entry := queue.Entry{Task: s.record.ID, Turn: len(s.record.Turns)}
	if store.IsID(s.config.Parent) {
		entry.Parent = s.config.Parent
	}
	if name := s.turn.Settings.Backend; s.config.Backends[name].MaxParallel > 0 {
		entry.Lane, entry.Width = fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(name))), s.config.Backends[name].MaxParallel
	}
	ticket, admitted, err := s.store.Queue.Join(entry, s.config.MaxParallel)
	if err != nil {
		return nil, err
	}
	s.turn.Entry, s.turn.Status = ticket.Entry, task.Queued
	if admitted {
		s.turn.Status = task.Running
	}
	if err := s.write(request); err != nil {
		if s.previous == nil {
			_ = s.store.Delete(s.record)
		}
		_ = s.store.Queue.Leave(ticket.Entry, s.config.MaxParallel)
		ticket.Close()
		return nil, fmt.Errorf("cannot write the state folder (COPPICE_HOME): %w", err)
	}
	return ticket, nil
}

// write saves the record last, since that is what makes the turn exist.
func (s *submission) write(request backend.Request) error {
	r := s.record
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
