// Package merge lands a task's work on its target, or takes a landing back. A merge has four steps:
//
//	select  what is to land, and whether it may                  (selection.go, undo.go)
//	plan    the landing, as a value, against the target as it is (plan.go, target.go)
//	check   the planned tree with the user's hooks and check     (check.go)
//	apply   the plan, in a way that survives a kill              (apply.go, package landing)
//
// Tasks that are verified together take the same steps as one stack: see together.go.
// A push takes them too, up to its commits: see publish.go.
//
// The undo of a turn that ran in place has no check: see inplace.go and rewind.go.
//
// land, below, goes round the last three. A dry run stops before apply. A refusal at any step is a
// task.Problem, and changes nothing of the user's.
//
// It may import cleanup, watch and all that is below those.
package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A merge is one request on one task, whose lock is held. An undo is a merge too, of the change
// that leads back.
type merge struct {
	store   *store.Store
	space   workspace.Workspace
	repo    worktree.Repo
	project project.Project
	hooks   worktree.Hooks
	req     task.MergeRequest
	job     *job
	reply   *task.Merge

	// destination is the request's target, or else the task's.
	destination state.Destination
	selection
	// commit is the last commit that was made for a plan.
	commit preparedCommit
	// beneath has, by task, the landings that are planned under this one in a stack.
	beneath map[string]state.Landing
	// releaseLine lets the next merge run its checks. It is set once this one has waited in line.
	releaseLine func()
}

func (m *merge) task() *state.Task         { return m.space.Task() }
func (m *merge) worktree() *state.Worktree { return m.space.Task().Worktree }

func (m *merge) warn(format string, args ...any) {
	m.reply.Warnings = append(m.reply.Warnings, fmt.Sprintf(format, args...))
}

// mergeTask merges one task, and then discards the rivals of an attempt that has landed.
func (mr *Merger) mergeTask(ctx context.Context, req task.MergeRequest, j *job) (*task.Merge, error) {
	if reply := mr.landedEarlier(ctx, j, req.TaskID); reply != nil {
		return reply, nil
	}
	delete(j.landed, req.TaskID) // a batch's undo comes here once for each of the task's landings
	t, unlock, err := mr.Finder.Lock(ctx, req.TaskID, "")
	if err != nil {
		return nil, task.About("task_id", err)
	}
	m := mr.newMerge(t, req, j)
	err = m.run(ctx)
	unlock()
	return mr.conclude(ctx, m, err)
}

// landedEarlier returns the reply of a landing that still stands, from the job that j repeats, or nil.
func (mr *Merger) landedEarlier(ctx context.Context, j *job, id string) *task.Merge {
	if j.repeats != nil {
		if earlier, ok := j.repeats.landed[id]; ok && mr.stillStands(ctx, earlier) {
			j.landed[id] = earlier
			return earlier.reply
		}
	}
	return nil
}

func (mr *Merger) newMerge(t *state.Task, req task.MergeRequest, j *job) *merge {
	m := &merge{store: mr.Store, space: workspace.Of(mr.Store, t), req: req, job: j, reply: newReply(req)}
	m.space.Warn, m.space.Emit = workspace.AppendTo(&m.reply.Warnings), mr.emit
	return m
}

// conclude completes the reply of a merge that ended with err. If the task has landed, no task's lock may be held.
func (mr *Merger) conclude(ctx context.Context, m *merge, err error) (*task.Merge, error) {
	m.reply.Review = m.task().Review()
	if wt := m.worktree(); wt != nil && wt.Target != m.reply.Target {
		m.reply.TaskTarget = wt.Target
	}
	switch {
	case task.IsRefusal(err):
		refuse(m.reply, task.AsProblem(err))
	case err != nil:
		return nil, err
	case !m.req.DryRun:
		m.job.landed[m.task().ID] = landedTask{m.reply, m.task()}
	}
	if m.reply.Merged && m.reply.Review == task.Merged {
		mr.discardRivals(context.WithoutCancel(ctx), m.task(), m.reply)
	}
	return m.reply, nil
}

func newReply(req task.MergeRequest) *task.Merge {
	return &task.Merge{
		TaskID: req.TaskID, BatchID: req.BatchID, Strategy: req.Strategy, DryRun: req.DryRun,
		Paths: []task.Path{}, Warnings: []string{},
	}
}

func refuse(reply *task.Merge, problem *task.Problem) {
	reply.Problem, reply.Refused, reply.Error = problem, problem.Code, problem.Error()
	reply.Paths, reply.PathsCount = text.List(problem.Paths), len(problem.Paths)
}

func (m *merge) run(ctx context.Context) error {
	if m.worktree() == nil {
		return m.runInPlace(ctx)
	}
	if err := m.begin(ctx); err != nil {
		return err
	}
	plan, err := m.land(ctx)
	if err := m.reportPlan(plan, err); err != nil || m.req.DryRun {
		return err
	}
	m.finish(context.WithoutCancel(ctx), plan, true)
	return nil
}

// begin reads the repository's settings and hooks, and selects what is to land.
func (m *merge) begin(ctx context.Context) (err error) {
	m.repo = *m.task().Repo
	if err := m.chooseDestination(ctx); err != nil {
		return err
	}
	if err := m.space.CheckAtRest(); err != nil {
		return err
	}
	if m.project, err = project.Load(m.store, m.repo); err != nil {
		return err
	}
	if m.repo.Root != "" && m.project.Checkout.Root == "" {
		m.warn("no checkout is left to read %s and hooks from", project.ConfigName)
	}
	if err := m.space.RemoveCheckWorktree(ctx); err != nil {
		return err
	}
	if m.req.Undo {
		err = m.selectUndo(ctx)
	} else {
		err = m.selectWork(ctx)
	}
	if err != nil {
		return err
	}
	if m.landing.Strategy != task.StrategyApply {
		m.hooks, err = m.project.Checkout.Hooks(ctx)
	}
	return err
}

// reportPlan puts in the reply a plan that was applied, or that ended with err.
func (m *merge) reportPlan(plan Plan, err error) error {
	m.reply.Target, m.reply.Branch = cmp.Or(m.reply.Target, plan.Place), plan.Target
	m.reply.Warnings = append(m.reply.Warnings, plan.Warnings...)
	if err != nil {
		return withSyncTarget(err, plan.SyncWith)
	}
	m.reply.Paths, m.reply.PathsCount = task.Paths(plan.Paths), len(plan.Paths)
	if !m.req.DryRun {
		m.reply.Merged, m.reply.Undone = !m.req.Undo, m.req.Undo
	}
	return nil
}

// maxChecks is how many merged trees one merge checks while the user keeps changing its target.
const maxChecks = 5

// land plans, checks and applies. The repository is locked only to plan and to apply, so the target
// can move during a check. The plan is therefore made again after each check that passes, and is
// applied only if its very tree has been checked.
func (m *merge) land(ctx context.Context) (plan Plan, err error) {
	apply := func() (err error) {
		plan, err = m.planAndApply(ctx)
		return err
	}
	err = m.applyWhenChecked(ctx, apply, func() error { return m.check(ctx, plan) })
	return plan, err
}

// applyWhenChecked calls apply until the target holds still for it, and check whenever apply returns errUnchecked.
func (m *merge) applyWhenChecked(ctx context.Context, apply, check func() error) error {
	defer m.leaveLine()
	landings := m.store.LandingCount(m.repo)
	var lastCheck time.Duration
	for checks := 0; ; checks++ {
		err := apply()
		unchecked := errors.Is(err, errUnchecked)
		switch {
		case errors.Is(err, worktree.ErrLocked):
			return task.Refuse(task.RefusedBusy, "the target is in use; try again: %s", text.Line(err.Error(), 250))
		case !unchecked && !errors.Is(err, worktree.ErrMoved) && !errors.Is(err, worktree.ErrEdited):
			return err
		}
		// Losing to another task's landing does not count, since each of those is progress.
		if now := m.store.LandingCount(m.repo); now != landings {
			landings, checks = now, checks-1
			if lastCheck > 0 && m.releaseLine == nil {
				m.waitInLine(ctx, 2*lastCheck+time.Second)
				continue
			}
		}
		if checks >= maxChecks {
			return task.Refuse(task.RefusedBusy,
				"the target changed %d times during the merge; try again when it is at rest", maxChecks)
		}
		if unchecked {
			began := time.Now()
			if err := check(); err != nil {
				return err
			}
			lastCheck = time.Since(began)
		}
	}
}

// waitInLine waits until this merge can run its checks with no other's running. A first check waits for nobody; this
// is for a merge that lost a race, so that n merges run about 2n checks and not n², and for a check that failed beside
// another. If nothing lands within patience, the merge goes on without the lock, so no other can hold it up for ever.
func (m *merge) waitInLine(ctx context.Context, patience time.Duration) {
	m.releaseLine = func() {}
	for landings := int64(-1); landings != m.store.LandingCount(m.repo); {
		landings = m.store.LandingCount(m.repo)
		limited, stop := context.WithTimeout(ctx, patience)
		unlock, err := m.store.LockChecks(limited, m.repo)
		if stop(); err == nil {
			m.releaseLine = unlock
			return
		}
	}
}

func (m *merge) leaveLine() {
	if m.releaseLine != nil {
		m.releaseLine()
		m.releaseLine = nil
	}
}

// finish only warns: the work has landed, and no failure from here on may say otherwise. If the
// process is killed here, the landing stands, post-commit does not run, and gc frees the folder.
func (m *merge) finish(ctx context.Context, plan Plan, postCommit bool) {
	// So far the landing is in a file beside the record. Any update, even an empty one, moves it into the record.
	if err := errors.Join(m.space.Update(func(*state.Task) error { return nil }), m.space.Pin(ctx)); err != nil {
		m.warn("it has landed, but the task's record is behind: %v", err)
		return
	}
	if postCommit && m.reply.Commit != "" && plan.Checkout.Root != "" {
		limited, stop := context.WithTimeout(ctx, m.store.Config.CommandTimeout())
		defer stop()
		if err := m.hooks.AfterCommit(limited, plan.Checkout); err != nil {
			m.warn("it has landed, but %v", err)
		}
	}
	if !m.req.KeepWorktree && m.task().Review() == task.Merged {
		if err := m.space.Remove(ctx); err != nil {
			m.warn("it has landed, but %v", err)
		}
	}
}
