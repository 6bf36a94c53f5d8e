package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/propose"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A candidate is all that the user's hooks and check see of a plan. Two plans with the same
// candidate get the same verdict.
type candidate struct {
	task   string
	tree   worktree.TreeID
	parent worktree.CommitID
	// branch is the one that the commit goes on, unless that is new.
	branch                 string
	message, setup, checks string
	hooks                  worktree.Hooks
}

// A verdict is what hooks and check made of a candidate.
type verdict struct {
	// refusal is nil if it passed.
	refusal error
	// checks has each that ran. verify is the first that failed, else the last, or a setup that failed.
	checks   []task.Verify
	verify   *task.Verify
	warnings []string
	// message is the commit message as the hooks left it.
	message string
}

func (v *verdict) warn(format string, args ...any) {
	v.warnings = append(v.warnings, fmt.Sprintf(format, args...))
}

// report puts a verdict in the reply.
func (m *merge) report(v verdict) {
	m.reply.Checks, m.reply.Verify = v.checks, v.verify
	for _, warning := range v.warnings {
		if !slices.Contains(m.reply.Warnings, warning) {
			m.reply.Warnings = append(m.reply.Warnings, warning)
		}
	}
}

// A preparedCommit is a commit that has been made for a candidate, and is on no branch yet.
type preparedCommit struct {
	of       candidate
	point    worktree.Point
	warnings []string
}

// errUnchecked says that a program of the user's must run before the plan can be applied.
var errUnchecked = errors.New("the merged tree has not been checked")

func (m *merge) candidate(p Plan) candidate {
	c := candidate{
		task: m.task().ID, tree: p.To.Tree, parent: p.Onto.Commit,
		message: m.message, setup: m.project.Setup, checks: fmt.Sprintf("%q", m.checks), hooks: m.hooks,
	}
	if p.From.Commit == p.Onto.Commit || p.Strategy != task.StrategyBranch {
		c.branch = p.Target
	}
	return c
}

// verdict returns the verdict on a plan, if it has one or needs none.
func (m *merge) verdict(p Plan) (_ verdict, known bool) {
	if p.Method == MoveBack || p.Method == RecordOnly || len(m.checks) == 0 && !m.hooks.Guard {
		return verdict{message: m.message}, true
	}
	v, known := m.job.verdicts[m.candidate(p)]
	return v, known
}

// check runs every program of the user's that comes before a landing: setup, hooks, the checks, and
// the signer of the commits. Any of them may take for ever, so the repository is not locked.
func (m *merge) check(ctx context.Context, p Plan) (err error) {
	v, known := m.verdict(p)
	if !known {
		if v, known, err = m.reachVerdict(ctx, p); err != nil || !known {
			return err
		}
	}
	if m.report(v); v.refusal != nil || m.req.DryRun || p.Method != Commit {
		return v.refusal
	}
	author, err := m.author(ctx, p)
	if err != nil {
		return err
	}
	if author.Signs {
		m.leaveLine() // unlike a check, a signer has no time limit
	}
	return m.prepareCommit(ctx, p, author, v.message)
}

// reachVerdict runs the hooks and checks. If the verdict is not known after that, they must run again.
func (m *merge) reachVerdict(ctx context.Context, p Plan) (v verdict, known bool, err error) {
	endCheck := m.store.NoteCheck(m.repo)
	v, err = m.runHooksAndChecks(ctx, p)
	overlapped := endCheck()
	if err != nil {
		return v, false, err
	}
	// Two checks may need the same port or database, so only a failure that happened alone counts.
	if overlapped && m.releaseLine == nil && task.HasCode(v.refusal, task.RefusedVerifyFailed) {
		m.waitInLine(ctx, m.store.Config.CommandTimeout())
		return v, false, nil
	}
	m.keepVerdict(p, v)
	return v, true, nil
}

func (m *merge) keepVerdict(p Plan, v verdict) {
	m.job.verdicts[m.candidate(p)], m.job.failedCheck = v, m.job.failedCheck || v.refusal != nil
}

// runHooksAndChecks runs them in a scratch worktree of the merged tree.
func (m *merge) runHooksAndChecks(ctx context.Context, p Plan) (v verdict, err error) {
	v.message = m.message
	scratch, err := m.space.OpenCheckWorktree(ctx, p.To.Tree, p.Onto.Commit)
	if failed, ok := errors.AsType[*workspace.SetupError](err); ok {
		v.verify = failed.Ran
		v.refusal = task.Refuse(task.RefusedVerifyFailed, "setup failed on the merged tree: %s",
			text.Line(failed.Ran.Command, 200))
		return v, nil
	}
	if err != nil {
		return v, err
	}
	defer func() {
		if err := scratch.Close(ctx); err != nil {
			m.warn("the check's worktree is left for coppice gc: %v", err)
		}
	}()
	if m.hooks.Guard {
		if edited := m.hooks.Among(m.project.Checkout, worktree.PathsOf(m.changes)); len(edited) > 0 && !m.req.Undo {
			v.warn("the task changed commit hooks, which will judge later commits: %s", text.Some(edited))
		}
		if err := m.runHooks(ctx, scratch, p, &v); err != nil || v.refusal != nil {
			return v, err
		}
	}
	if err := m.runChecks(ctx, scratch, &v); err != nil {
		return v, err
	}
	if v.refusal != nil && len(scratch.SetupChanged) > 0 {
		v.warn("setup changed tracked files, which were put back before the check, since that change does not land: %s",
			text.Some(scratch.SetupChanged))
	}
	return v, nil
}

// runChecks runs every check, each on the tree that is to land.
func (m *merge) runChecks(ctx context.Context, scratch *workspace.CheckWorktree, v *verdict) error {
	for i, check := range m.checks {
		if i > 0 {
			if err := scratch.Reset(ctx); err != nil {
				return fmt.Errorf("take back what a check wrote: %w", err)
			}
		}
		ran, err := scratch.Verify(ctx, check)
		if err != nil {
			return err
		}
		if v.checks = append(v.checks, *ran); v.refusal == nil {
			v.verify = ran
		}
		command := text.Line(check.Command, 200)
		if !ran.Passed && v.refusal == nil {
			problem := task.Refuse(task.RefusedVerifyFailed, "the check failed on the merged tree: %s", command)
			if propose.SetupWouldHelp(ctx, m.project, ran) {
				problem = problem.Do(task.ActionInit, "",
					"to have a setup proposed, since the check seems to lack its dependencies")
			}
			v.refusal = problem.Do(task.ActionSync, m.task().ID, "to let the agent see why")
		}
		rewritten, err := scratch.Rewritten(ctx)
		switch {
		case err != nil && i < len(m.checks)-1:
			return fmt.Errorf("look for what a check wrote: %w", err)
		case err != nil:
			v.warn("whether the check %q changed tracked files is unknown: %v", command, err)
		case ran.Passed && len(rewritten) > 0:
			v.warn("the check %q passed after it changed files, which land without that change: %s",
				command, text.Some(rewritten))
		}
	}
	return nil
}
