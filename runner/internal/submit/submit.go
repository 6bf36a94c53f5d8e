// Package submit turns a request into a running turn. Everything that can be
// refused is refused here, before anything has started.
package submit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/lookup"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/recipe"
	"github.com/coppice/coppice/runner/internal/schema"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// A submission is a request on its way to becoming a turn.
type submission struct {
	store   *store.Store
	config  config.Config
	finder  *lookup.Finder
	camera  *workspace.Camera
	chooser *registry.Chooser
	req     task.Request

	record *store.Record
	turn   *store.Turn
	// previous is the turn that this one follows; nil in a new task.
	previous *store.Turn
	// earlier holds the prompts of turns that are in no conversation.
	earlier []string
	// agent is the settings of the task's last turn that was no --exec.
	agent   task.Settings
	project project.Project
	orders  supervisor.Orders
	ticket  *queue.Ticket

	// In a batch, label is the plan's name for it, and after the turns that must end first.
	label string
	after []*submission
}

// Submit starts a turn, which may follow a recipe, and returns its task. For a dry run it
// returns the plan.
func Submit(ctx context.Context, finder *lookup.Finder, camera *workspace.Camera, req task.Request, job *recipe.Job) (*store.Record, *task.DryRun, error) {
	s := newSubmission(finder, camera, req)
	s.orders.Recipe = job
	if job != nil {
		s.turn.Prompt, s.turn.Yield, s.turn.Warnings = text.Head(job.Title, 200), job.Yield, job.Warnings
	}
	unlock, err := s.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer unlock()
	plan, err := s.plan(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := s.chooseBase(ctx); err != nil {
		return nil, nil, err
	}
	if err := s.warnOfSharing(); err != nil {
		return nil, nil, err
	}
	if req.DryRun {
		return nil, s.dryRun(plan), s.checkClaims()
	}
	return s.record, nil, start(ctx, nil, s)
}

func newSubmission(finder *lookup.Finder, camera *workspace.Camera, req task.Request) *submission {
	turn := &store.Turn{
		Prompt: text.Head(req.Prompt, 200), ReadOnly: req.ReadOnly, Exec: req.Exec, Sync: req.Sync,
		Family: proc.Family{Mark: rand.Text()}, Submitted: time.Now(),
	}
	return &submission{store: finder.Store, config: finder.Store.Config, finder: finder, camera: camera, chooser: &registry.Chooser{}, req: trimmed(req), turn: turn}
}

// open checks the request by itself, and finds or describes its task.
func (s *submission) open(ctx context.Context) (unlock func(), err error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if err := s.store.Init(); err != nil {
		return nil, err
	}
	return s.findTask(ctx)
}

func trimmed(req task.Request) task.Request {
	for _, id := range []*string{&req.Name, &req.ContinueTask, &req.ConversationID, &req.Base, &req.Branch, &req.Backend, &req.Model, &req.Agent, &req.Project} {
		*id = strings.TrimSpace(*id)
	}
	return req
}

// check finds what is wrong with the request by itself.
func (s *submission) check() (err error) {
	req := s.req
	switch {
	case s.config.Depth >= s.config.MaxDepth:
		return fmt.Errorf("delegation depth: this call comes from inside %d nested tasks, which is the limit (max_depth); do the work yourself", s.config.Depth)
	case req.Sync && req.ContinueTask == "":
		return errors.New("sync: it needs continue_task")
	case req.EditScope != nil && len(req.EditScope) == 0:
		return errors.New("edit_scope: an empty list is ambiguous; leave it out for no limit, or use explore_task for no edits")
	case req.Exec != "" && req.Backend != "":
		return errors.New("backend: it cannot be combined with --exec")
	case s.config.DenyAutoApprove && len(req.AllowCommands) > 0:
		return errors.New("allow_commands: refused, because AGY_MCP_DENY_AUTO_APPROVE is set")
	case s.config.DenyAutoApprove && req.Verify != "":
		return errors.New("verify: refused, because AGY_MCP_DENY_AUTO_APPROVE is set")
	}
	for _, p := range param.Of(&req) {
		if req.ReadOnly && p.Editing && p.Given() {
			return fmt.Errorf("%s: a read-only task takes none", p.Name)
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
	if s.record.Repo == nil || s.record.Worktree != nil {
		return nil
	}
	others, err := s.store.Unfinished(s.record.Project())
	var sharers []string
	for _, other := range others {
		if other.InCheckout(s.record.Repo.Root) && s.store.Queue.Alive(other.Turn().Entry) {
			sharers = append(sharers, other.ID)
		}
	}
	if len(sharers) > 0 {
		s.warn("this checkout is in use by %s: tasks that run in place can undo each other's edits, and their audits mix; pass worktree: true", text.Some(sharers))
	}
	return err
}

func (s *submission) dryRun(plan backend.Plan) *task.DryRun {
	p := &task.DryRun{DryRun: true, Backend: s.turn.Settings.Backend, Command: plan.Argv, Cwd: s.record.WorkDir(), Warnings: text.List(s.turn.Warnings)}
	p.ReadOnlyBy = s.turn.ReadOnlyBy
	if !registry.TraitsOf(s.config, p.Backend).Unruled {
		p.Permissions = s.orders.Request.Describe()
	}
	if wt := s.record.Worktree; wt != nil {
		p.BaseCommit, p.IncludedUncommitted = string(cmp.Or(wt.Origin.Commit, wt.Base.Commit)), wt.Start.Tree != wt.Origin.Tree
	}
	return p
}
