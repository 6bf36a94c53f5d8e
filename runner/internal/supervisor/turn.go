package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/recipe"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
)

// A run is a turn on its way to a result.
type run struct {
	store  *store.Store
	record *store.Record
	turn   *store.Turn
	log    *transcript.Writer
	bell   bell
	// notes is the end of the agent's stderr.
	notes  text.Recent
	space  workspace.Workspace
	policy policy.Policy
	steps  stepCounts
	// untreed is Snapshot.OutsideDigest as a read-only turn found it.
	untreed string
	lookout *workspace.Lookout
	verify  *task.Verify
	// stints has one entry for each back end that has had the turn.
	stints []task.Stint
	recipe *recipe.Job
	// outputs are the checked answers to a recipe's parts, and stage names the last one asked.
	outputs []json.RawMessage
	stage   string
}

func openRun(s *store.Store, r *store.Record) (*run, error) {
	if err := os.MkdirAll(filepath.Dir(r.StreamFile), 0o700); err != nil {
		return nil, err
	}
	log, err := transcript.Open(s.Transcript(r))
	space := workspace.Of(s, r)
	space.Emit = log.Agent
	return &run{store: s, record: r, turn: r.Turn(), log: log, notes: text.Recent{Limit: 4000}, space: space}, err
}

// An interruption is why Coppice stopped a turn.
type interruption struct {
	reason  task.Reason
	message string
}

func (i interruption) Error() string { return i.message }

var errCancelled = interruption{task.Cancelled, "task was cancelled"}

func supervise(s *store.Store, ticket *queue.Ticket, orders Orders) error {
	// The place is given up whatever happens, so that other tasks are not held up.
	defer func() { _ = s.Queue.Leave(ticket.Entry, s.Config.MaxParallel) }()
	record, err := s.Load(ticket.Task)
	if err != nil {
		return err
	}
	r, err := openRun(s, record)
	if err != nil {
		return err
	}
	defer r.log.Close()

	ctx, interrupt := context.WithCancelCause(context.Background())
	defer interrupt(nil)
	r.bell, r.recipe, r.policy = listen(ticket, interrupt), orders.Recipe, orders.Request.Policy
	outcome := r.take(ctx, orders)
	return r.conclude(context.WithoutCancel(ctx), outcome)
}

// take waits for a slot, readies the folder and runs the agent.
func (r *run) take(ctx context.Context, orders Orders) backend.Outcome {
	var err error
	if r.record.Repo != nil && (r.turn.Status == task.Queued || r.record.Worktree != nil && r.record.Worktree.Carries()) {
		err = r.space.Pin(context.WithoutCancel(ctx))
	}
	if err == nil {
		err = r.awaitSlot(ctx)
	}
	if err == nil && r.record.Batch != nil && !r.record.Worktree.HandedOut {
		var reports string
		reports, err = r.followPlan(ctx)
		orders.Request.Briefing += reports
	}
	if err == nil {
		err = r.prepare(ctx)
	}
	if err == nil && r.turn.Sync {
		var news string
		news, err = r.sync(ctx)
		orders.Request.Briefing += news
	}
	if err == nil {
		return r.runAgent(ctx, orders)
	}
	reason := task.SetupFailed
	if why, ok := errors.AsType[interruption](err); ok {
		reason = why.reason
	}
	return interrupted(ctx, backend.Failure(reason, err))
}

// interrupted puts Coppice's reason for stopping a turn before the agent's. A turn
// whose last words went over max_tokens has not run away.
func interrupted(ctx context.Context, outcome backend.Outcome) backend.Outcome {
	if why, ok := errors.AsType[interruption](context.Cause(ctx)); ok && (why.reason != task.TokenLimit || outcome.Reason != task.Completed) {
		outcome.Reason, outcome.Error = why.reason, why.message
	}
	return outcome
}

func (r *run) prepare(ctx context.Context) error {
	r.turn.Status, r.turn.Started = task.Running, time.Now()
	r.choosePort(ctx)
	slog.Info("turn started", "task", r.record.ID, "turn", len(r.record.Turns))
	if err := r.store.Save(r.record); err != nil || r.record.Repo == nil {
		return err
	}
	if err := r.announce(); err != nil {
		return err
	}
	var surveying sync.WaitGroup
	var surveyErr error
	if r.record.Worktree != nil && !r.record.Worktree.Setup {
		surveying.Go(func() { r.lookout, surveyErr = r.space.Lookout(ctx) })
	}
	warnings, err := r.space.Open(ctx)
	surveying.Wait()
	r.turn.Warnings = append(r.turn.Warnings, warnings...)
	if err := cmp.Or(err, surveyErr); err != nil {
		return err
	}
	if err := r.store.Save(r.record); err != nil || r.record.Worktree == nil {
		return err
	}
	if r.turn.ReadOnly && len(r.record.Turns) > 1 {
		found, err := r.space.Peek(ctx)
		if err != nil {
			return err
		}
		r.untreed = found.OutsideDigest
	}
	if r.lookout == nil {
		// Setup may install hooks or set config, which is no escape, so it goes first.
		r.lookout, err = r.space.Lookout(ctx)
	}
	return err
}

// announce tells this run and the others in its checkout about each other. Each
// records itself as running before it looks, so at least one of a pair sees both.
func (r *run) announce() error {
	if r.record.Worktree != nil {
		return nil
	}
	others, err := r.store.Unfinished(r.record.Project())
	for _, other := range others {
		if other.ID != r.record.ID && other.InCheckout(r.record.Repo.Root) && other.Turn().Status == task.Running {
			err = errors.Join(err, r.store.Post(other, store.Notice{Task: r.record.ID}), r.store.Post(r.record, store.Notice{Task: other.ID}))
		}
	}
	return err
}
