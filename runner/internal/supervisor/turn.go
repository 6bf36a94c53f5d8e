// Package supervisor runs one turn of a task, in a detached process that owns the agent, writes
// the transcript and audits the result. It also ends the turns of supervisors that died.
//
// It may import workspace and all that is below that, the back ends, recipe and notify; not
// submit or the packages that act on finished tasks.
package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A run is a turn on its way to a result.
type run struct {
	store   *store.Store
	space   workspace.Workspace
	log     *transcript.Writer
	signals signals
	orphans *orphanMonitor
	orders  Orders
	// ownPrompt is the prompt without the messages that were added to it.
	ownPrompt string
	policy    policy.Policy
	// briefing is what the agent is told of its dependencies, a sync and a change of back end.
	briefing string

	updating sync.Mutex
	// unsaved has the changes that were put off, or could not be saved when they happened.
	unsaved []func(*state.Task) error

	inBatch batchStart
	quotas  quotas
	// steered has the messages that the turn's agents have taken, besides its prompt.
	steered []task.Message
	// stderr has the end of the agent's standard error.
	stderr   text.Recent
	steps    stepCounts
	activity activity
	// outsideDigest is the state of the files that no tree holds, as a read-only turn found them.
	outsideDigest string
	outside       *workspace.OutsideMonitor
	verify        *task.Verify
	// recovered says that the supervisor has gone, and a reader is ending the turn some time later.
	recovered bool
	// backendRuns has one entry for each back end that has had the turn.
	backendRuns []task.BackendRun
	// outputs are the checked answers to a recipe's parts, and stage names the last one asked.
	outputs []json.RawMessage
	stage   string
	// resumed says that the turn began in an existing conversation, and hasPrompt that the agent took its prompt.
	resumed, hasPrompt bool
	// auditDoubts are why the audit may not be exact.
	auditDoubts []string
	// earlierDenied and earlierDoubts are those of the turns that this one follows on from.
	earlierDenied []task.DeniedAction
	earlierDoubts []string
	// next is set if another turn follows on.
	next *followOn
}

func newRun(s *store.Store, t *state.Task) *run {
	// A transcript that cannot be written stops nothing. The result warns of it.
	log, _ := s.OpenTranscript(t)
	r := &run{store: s, space: workspace.Of(s, t), log: log, stderr: text.Recent{Limit: 4000}}
	r.space.Emit, r.space.Warn = log.Agent, r.warn
	return r
}

func (r *run) task() *state.Task { return r.space.Task() }
func (r *run) turn() *state.Turn { return r.space.Task().Turn() }

// update saves a change to the task, after any that could not be saved before. If it fails for
// want of disk space or the like, the next update tries the change again.
func (r *run) update(change func(*state.Task) error) error {
	r.updating.Lock()
	defer r.updating.Unlock()
	r.unsaved = append(r.unsaved, change)
	err := r.space.Update(func(t *state.Task) error {
		for _, change := range r.unsaved {
			if err := change(t); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil || errors.Is(err, state.ErrIllegal) {
		r.unsaved = nil
	}
	return err
}

// later leaves a change that nobody is waiting for to the next update.
func (r *run) later(change func(*state.Task) error) {
	r.updating.Lock()
	defer r.updating.Unlock()
	r.unsaved = append(r.unsaved, change)
}

// note is update for what is not worth stopping the turn for.
func (r *run) note(change func(*state.Task) error) {
	if err := r.update(change); err != nil {
		slog.Error("cannot save", "error", err)
	}
}

func (r *run) warn(warnings ...string) {
	if len(warnings) > 0 {
		r.note(func(t *state.Task) error {
			t.Turn().Warn(warnings...)
			return nil
		})
	}
}

// An interruption is why Coppice stopped a turn.
type interruption struct {
	reason  task.Reason
	message string
}

func (i interruption) Error() string { return i.message }

// interrupted puts Coppice's reason for stopping a turn before the agent's. If the agent
// completed, exceeding max_tokens only warns.
func interrupted(ctx context.Context, outcome backend.Outcome) backend.Outcome {
	why, stopped := errors.AsType[interruption](context.Cause(ctx))
	if stopped && (why.reason != task.TokenLimit || outcome.Reason != task.Completed) {
		outcome.Reason, outcome.Error = why.reason, why.message
	}
	return outcome
}

// supervise takes a turn, and then each that follows on from it.
func supervise(s *store.Store, ticket *queue.Ticket, orders Orders) error {
	// The place is given up whatever happens, so that other tasks are not held up.
	defer func() { _ = s.Queue.Leave(ticket.Entry, s.Config.MaxParallel) }()
	t, err := s.Get(ticket.Task)
	if err != nil {
		return err
	}
	ctx, interrupt := context.WithCancelCause(context.Background())
	defer interrupt(nil)
	signals, orphans := listen(ticket, interrupt), &orphanMonitor{store: s, ticket: ticket, interrupt: interrupt}
	r := newRun(s, t)
	if r.orders = orders; len(t.Turn().Messages) == 0 {
		r.ownPrompt = orders.Prompt
	}
	for {
		r.signals, r.orphans = signals, orphans
		if err := r.takeTurn(ctx); err != nil || r.next == nil {
			return err
		}
		before := r
		r = newRun(s, before.task())
		r.inheritFrom(before)
	}
}

// takeTurn is a turn's whole life: wait for a slot, prepare the folder, run the agent, audit, end.
func (r *run) takeTurn(ctx context.Context) error {
	defer r.log.Close()
	r.policy, r.resumed = Policy(r.task()), r.task().ConversationID != ""
	outcome := r.prepareAndRun(ctx)
	if r.orphans.orphaned() {
		return errOrphaned
	}
	return r.end(ctx, outcome)
}

func (r *run) prepareAndRun(ctx context.Context) backend.Outcome {
	if err := r.prepare(ctx); err != nil {
		why, _ := errors.AsType[interruption](err)
		return interrupted(ctx, backend.Failure(cmp.Or(why.reason, task.SetupFailed), err))
	}
	if r.turn().Lineage.NoAgent {
		return interrupted(ctx, r.runWithoutAgent(ctx))
	}
	if r.turn().Attached {
		return interrupted(ctx, r.runAttached(ctx))
	}
	return r.runAgent(ctx)
}
