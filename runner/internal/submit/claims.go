package submit

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/task"
)

// claims are the aliases that the turn takes, by argument.
func (s *submission) claims() map[string]store.Alias {
	claims := map[string]store.Alias{}
	if s.task.Name != "" && (!s.continues || s.req.Name != "") {
		claims["name"] = store.NameAlias(s.task.Project(), s.task.Name)
	}
	if s.req.Branch != "" {
		claims["branch"] = store.BranchAlias(s.task.Project(), s.req.Branch)
	}
	if s.task.ConversationID != "" {
		claims["conversation_id"] = store.ConversationAlias(s.task.ConversationID)
	}
	return claims
}

// recoverClaimants keeps a task that has lost its supervisor from holding a name, a
// conversation or a slot. It may wait, so it runs outside the admission lock.
func (s *submission) recoverClaimants(ctx context.Context) {
	for _, alias := range s.claims() {
		if id, _ := s.store.Aliased(alias); id != "" && id != s.task.ID {
			_, _ = supervisor.Current(ctx, s.store, id)
		}
	}
	admitted, _ := s.store.Queue.Admitted(s.config.MaxParallel)
	others := slices.DeleteFunc(admitted, func(e queue.Entry) bool { return e.Task == s.task.ID })
	supervisor.FreeDeadEntries(ctx, s.store, others)
}

func (s *submission) checkClaims() error {
	for argument, alias := range s.claims() {
		id, err := s.store.Aliased(alias)
		if err != nil {
			return err
		}
		switch owner, err := s.store.Get(id); {
		case err != nil || id == s.task.ID:
		case !owner.Finished():
			return task.Invalid(argument, "it is in use by %s, which is still %s", owner.Label(), owner.Turn().Status())
		case argument == "name" && owner.Review() == task.Pending:
			return task.Invalid("name", "it is in use by %s, whose work is pending; merge, discard or continue that "+
				"task, or choose another name", owner.Label())
		}
	}
	return nil
}
