// Package submit turns a request into a running turn. Everything that can be
// refused is refused here, before anything has started.
//
// It may import supervisor, lookup and all that is below those.
package submit

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/recipe"
	"github.com/coppice/coppice/runner/internal/schema"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A Submitter starts the turns of one process.
type Submitter struct {
	Finder *lookup.Finder
	// TakeBack undoes the turns after one of a task that runs in place, whose lock is held.
	TakeBack  func(ctx context.Context, id string, turn int, dryRun bool) (warnings []string, err error)
	snapshots workspace.SnapshotGroup
}

// A submission is a request on its way to becoming a turn.
type submission struct {
	*Submitter
	store   *store.Store
	config  config.Config
	chooser *registry.Chooser
	req     task.Request

	// task is the submission's own copy, whose last turn is turn. Nothing is stored before admit.
	task *state.Task
	turn *state.Turn
	// continues is set if the task is stored already.
	continues bool
	orders    supervisor.Orders
	ticket    *queue.Ticket
	standby   *supervisor.Standby
	// messageAfter, if the prompt is a message, is how many turns the task had when it was sent.
	messageAfter int
	// planned is the task as a review saw it when it planned the turn.
	planned *state.Task
	// comments are the drafts that are in the prompt.
	comments []task.Comment

	// earlier has the turns of the task that is continued or forked, and fromTurn the number of the one to start from.
	earlier  []*state.Turn
	fromTurn int
	// forkPoint is where the conversation stood then, if the task is no longer in it.
	forkPoint state.ConversationPoint
	// source is the task that is forked, and sourceHistory its prompts and answers.
	source        *state.Task
	sourceHistory []string

	// In a batch, label is the plan's name for it, and after has the turns that must end first.
	label string
	after []*submission
	// batchRepo is the repository, if an earlier task of the same plan has found it.
	batchRepo *worktree.Repo
}

// Submit starts a turn, which may follow a recipe, and returns its task. For a dry run it returns
// what would have started.
func (sub *Submitter) Submit(ctx context.Context, req task.Request, job *recipe.Job) (*state.Task, *task.DryRun, error) {
	s := sub.newSubmission(req)
	if s.orders.Recipe = job; job != nil {
		s.turn.Prompt, s.turn.RecipeOutput, s.turn.Warnings = text.Head(job.Title, 200), job.RecipeOutput, job.Warnings
	}
	s.turn.TakesMessages = job == nil
	dryRun, err := s.submit(ctx)
	return s.task, dryRun, err
}

func (s *submission) submit(ctx context.Context) (*task.DryRun, error) {
	unlock, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if !s.req.DryRun {
		s.standby = supervisor.NewStandby(s.task.ID, s.turn.Family.Mark)
		defer s.standby.Close()
	}
	plan, err := s.plan(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.chooseBase(ctx); err != nil {
		return nil, err
	}
	if err := s.warnOfSharing(); err != nil {
		return nil, err
	}
	if s.req.DryRun {
		return s.dryRun(plan), s.checkClaims()
	}
	if s.source != nil {
		return nil, s.startFork(ctx)
	}
	if err := s.takeBackInPlace(ctx, false); err != nil {
		return nil, err
	}
	err = s.startWithRestarts(ctx)
	if err != nil && s.req.FromTurn != nil && s.task.Worktree == nil {
		return nil, task.Refuse(task.RefusedFailed, "the files have gone back to turn %d, but the turn did not start: %w",
			s.fromTurn, err).Advise("repeat the call to take the conversation back too")
	}
	return nil, err
}

func (sub *Submitter) newSubmission(req task.Request) *submission {
	for _, word := range []*string{
		&req.Name, &req.ContinueTask, &req.ConversationID, &req.Base, &req.Branch,
		&req.Backend, &req.Model, &req.Agent, &req.Project,
	} {
		*word = strings.TrimSpace(*word)
	}
	turn := &state.Turn{
		Prompt: text.Head(req.Prompt, 200), ReadOnly: req.ReadOnly, Exec: req.Exec, Sync: req.Sync,
		Family: proc.Family{Mark: rand.Text()}, Submitted: time.Now(), TakesMessages: true,
	}
	s := sub.Finder.Store
	return &submission{Submitter: sub, store: s, config: s.Config, chooser: &registry.Chooser{}, req: req, turn: turn}
}

// open checks the request by itself, and finds or drafts its task.
func (s *submission) open(ctx context.Context) (unlock func(), err error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if err := s.store.Init(); err != nil {
		return nil, err
	}
	return s.findTask(ctx)
}

// checkArguments refuses those that do not go together, or that the settings forbid.
func (s *submission) checkArguments() error {
	req := s.req
	switch {
	case s.config.Depth >= s.config.MaxDepth:
		return task.Invalid("", "delegation depth: this call comes from inside %d nested tasks, which is the limit "+
			"(max_depth); do the work yourself", s.config.Depth)
	case req.Target != "" && !req.Sync:
		return task.Invalid("target", "it is what a sync merges in").Give("sync", "true", "").
			Give("base", "", "to start a new task from a branch")
	case req.Sync && req.ContinueTask == "":
		return task.Invalid("sync", "it needs a task to continue").Give("continue_task", "", "")
	case req.FromTurn != nil && req.ContinueTask+req.ForkTask == "":
		return task.Invalid("from_turn", "it needs a task to continue").Give("continue_task", "", "")
	case req.FromTurn != nil && req.ConversationID != "":
		return task.Invalid("conversation_id", "the conversation goes back with the files; leave it out")
	case req.EditScope != nil && len(req.EditScope) == 0:
		return task.Invalid("edit_scope", "an empty list is ambiguous; leave it out for no limit").
			Do(task.ActionExplore, "", "for no edits")
	case req.Exec != "" && req.Backend != "":
		return task.Invalid("backend", "it cannot be combined with a shell command as the agent")
	case s.config.DenyAutoApprove && len(req.AllowCommands) > 0:
		return task.Invalid("allow_commands", "refused, because AGY_MCP_DENY_AUTO_APPROVE is set")
	case s.config.DenyAutoApprove && req.Verify != "":
		return task.Invalid("verify", "refused, because AGY_MCP_DENY_AUTO_APPROVE is set")
	}
	return nil
}

// check finds what is wrong with the request by itself.
func (s *submission) check() (err error) {
	req := s.req
	if err := s.checkArguments(); err != nil {
		return err
	}
	for _, p := range param.Of(&req) {
		if req.ReadOnly && p.Editing && p.Given() {
			return task.Invalid(p.Name, "a read-only task takes none")
		}
	}
	if err := policy.CheckCommands(req.AllowCommands); err != nil {
		return err
	}
	if req.OutputSchema != nil {
		if s.turn.OutputSchema, err = schema.Check(req.OutputSchema); err != nil {
			return fmt.Errorf("output_schema %w", err)
		}
	}
	if req.Name != "" {
		return store.CheckName(req.Name)
	}
	return nil
}

func (s *submission) warn(format string, args ...any) { s.turn.Warn(fmt.Sprintf(format, args...)) }

func (s *submission) warnOfSharing() error {
	if s.task.Repo == nil || s.task.Worktree != nil {
		return nil
	}
	entries, err := s.store.Queue.Entries()
	var sharers []string
	for other := range s.store.InCheckout(s.task.Repo.Root, entries) {
		if len(sharers) == 5 {
			sharers = append(sharers, "and more")
			break
		}
		if s.store.Queue.Alive(other.Turn().Entry) {
			sharers = append(sharers, other.ID)
		}
	}
	if len(sharers) > 0 {
		s.warn("this checkout is in use by %s: tasks that run in place can undo each other's edits, "+
			"and their audits mix; give each a worktree", strings.Join(sharers, ", "))
	}
	return err
}

func (s *submission) dryRun(plan backend.Plan) *task.DryRun {
	p := &task.DryRun{
		DryRun: true, Backend: s.turn.Settings.Backend, Command: plan.Argv, Cwd: s.task.WorkDir(),
		ReadOnlyBy: s.turn.ReadOnlyBy, Warnings: text.List(s.turn.Warnings),
	}
	if !registry.TraitsOf(s.config, p.Backend).NoPolicy {
		p.Permissions = supervisor.Policy(s.task).Describe()
	}
	if wt := s.task.Worktree; wt != nil {
		p.BaseCommit = string(cmp.Or(wt.Origin.Commit, wt.Base.Commit))
		p.IncludedUncommitted = wt.Start.Tree != wt.Origin.Tree
	}
	return p
}
