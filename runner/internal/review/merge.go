package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A merge is one MergeRequest on a task whose lock is held. An undo is a merge too,
// of the change that leads back.
type merge struct {
	store   *store.Store
	record  *store.Record
	req     task.MergeRequest
	reply   *task.Merge
	repo    worktree.Repo
	space   workspace.Workspace
	project project.Project

	// The change to land leads from the tree base to the tree work.
	base, work worktree.TreeID
	changes    []worktree.Change
	message    string
	// plan has what is known of the landing before its target is looked at.
	plan store.Landing
	// undoes is the landing to take back, if this is an undo.
	undoes *store.Landing

	// check is the command for the merged tree, which runs in the folder checkDir.
	check, checkDir string
	hooks           worktree.Hooks
	// approved has the commit message for each trial that hooks and check have passed.
	approved map[trial]string
}

// merge notes in left the state that it leaves the task in.
func (r *Reviewer) merge(ctx context.Context, req task.MergeRequest, left *string) (*task.Merge, error) {
	record, unlock, err := r.hold(ctx, task.Ref{TaskID: req.TaskID})
	if err != nil {
		return nil, err
	}
	defer unlock()
	m := &merge{store: r.Store, record: record, req: req, approved: map[trial]string{}, reply: &task.Merge{
		TaskID: record.ID, Strategy: req.Strategy, DryRun: req.DryRun, Paths: []task.Path{}, Warnings: []string{},
	}}
	err = m.run(ctx)
	*left = stateOf(record)
	if refused, ok := errors.AsType[*refusal](err); ok {
		m.reply.Refused, m.reply.Error = refused.kind, refused.message
		m.setPaths(refused.paths)
	} else if err != nil {
		return nil, err
	}
	m.reply.Review = record.Review
	return m.reply, nil
}

// shortRevision is as much of one as the dashboard shows.
const shortRevision = 7

// checkArguments refuses arguments that do not go together, and fills in the strategy.
func checkArguments(req *task.MergeRequest) error {
	if strings.TrimSpace(req.TaskID+req.BatchID) == "" {
		return errors.New("missing required argument: task_id, or else batch_id")
	}
	for _, p := range param.Of(req) {
		if req.BatchID != "" && p.Given() && slices.Contains([]string{"task_id", "paths", "revision", "message", "branch", "dry_run"}, p.Name) {
			return fmt.Errorf("%s: it is for one task, so it cannot go with a batch", p.Name)
		}
	}
	if req.Undo {
		for _, p := range param.Of(req) {
			if p.Given() && !slices.Contains([]string{"task_id", "batch_id", "undo", "message", "dry_run", "wait_ms"}, p.Name) {
				return fmt.Errorf("%s: undo takes back the last landing as it was made; leave it out", p.Name)
			}
		}
		return nil
	}
	req.Strategy = cmp.Or(req.Strategy, task.StrategySquash)
	switch {
	case req.Revision != "" && len(req.Revision) < shortRevision:
		return fmt.Errorf("revision: give at least its first %d digits", shortRevision)
	case req.Strategy == task.StrategyApply && req.Message != "":
		return errors.New("message: apply makes no commit; leave it out")
	case req.Strategy != task.StrategyBranch && req.Branch != "":
		return errors.New("branch: it needs the strategy branch; target names the branch to land on")
	}
	return nil
}

func (m *merge) setPaths(paths []string) {
	m.reply.Paths, m.reply.PathsCount = text.Fit(text.Paths(paths), 8_000), len(paths)
}

func (m *merge) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(m.reply.Warnings, warning) {
		m.reply.Warnings = append(m.reply.Warnings, warning)
	}
}

func (m *merge) run(ctx context.Context) (err error) {
	if err := checkAtRest(m.store, m.record); err != nil {
		return err
	}
	m.repo, m.space = *m.record.Repo, workspace.Of(m.store, m.record)
	if m.project, err = project.Load(m.store, m.repo); err != nil {
		return err
	} else if m.repo.Root != "" && m.project.Checkout.Root == "" {
		m.warn("no checkout is left to read %s and hooks from", project.ConfigName)
	}
	prepare := m.admit
	if m.req.Undo {
		prepare = m.prepareUndo
	}
	if err := m.space.ClearBench(ctx); err != nil {
		return err
	}
	if err := prepare(ctx); err != nil {
		return err
	}
	if m.plan.Strategy != task.StrategyApply {
		if m.hooks, err = m.project.Checkout.Hooks(ctx); err != nil {
			return err
		}
	}
	err = m.land(ctx)
	switch aim := (store.Aim{Target: m.req.Target, Apply: m.req.Strategy == task.StrategyApply}); {
	case m.req.Undo, aim == m.record.Worktree.Aim:
	case m.req.DryRun && syncHelps(err):
		m.warn("a dry run does not change what a sync merges in; make this merge without dry_run first")
	case syncHelps(err):
		m.record.Worktree.Aim = aim
		return cmp.Or(m.store.Save(m.record), err)
	case err == nil && !m.req.DryRun:
		m.record.Worktree.Aim = aim
	}
	if err != nil || m.req.DryRun {
		return err
	}
	m.reply.Merged, m.reply.Undone = !m.req.Undo, m.req.Undo
	m.tidy(context.WithoutCancel(ctx))
	return nil
}

// tidy only warns: the work has landed, and no failure from here on may say otherwise.
func (m *merge) tidy(ctx context.Context) {
	if err := errors.Join(m.store.Save(m.record), m.space.Pin(ctx)); err != nil {
		m.warn("it has landed, but the task's record is behind: %v", err)
		return
	}
	if l := m.record.Worktree.Landings[len(m.record.Worktree.Landings)-1]; m.reply.Commit != "" && l.Checkout.Root != "" {
		limited, stop := context.WithTimeout(ctx, m.store.Config.CommandTimeout())
		if err := m.hooks.AfterCommit(limited, l.Checkout); err != nil {
			m.warn("it has landed, but %v", err)
		}
		stop()
	}
	if !m.req.KeepWorktree && m.record.Review == task.Merged {
		warnings, err := m.space.Remove(ctx)
		m.reply.Warnings = append(m.reply.Warnings, warnings...)
		if err != nil {
			m.warn("it has landed, but %v", err)
		}
	}
}
