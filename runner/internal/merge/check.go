package merge

import (
	"context"
	"errors"
	"fmt"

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
	// branch is the one whose tip is parent, if any.
	branch                 string
	message, setup, verify string
	hooks                  worktree.Hooks
}

// A verdict is what hooks and check made of a candidate.
type verdict struct {
	// refusal is nil if it passed.
	refusal error
	verify  *task.Verify
	// message is the commit message as the hooks left it.
	message string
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
		message: m.message, setup: m.project.Setup, verify: m.verify, hooks: m.hooks,
	}
	if p.From.Commit == p.Onto.Commit {
		c.branch = p.Target
	}
	return c
}

// verdict returns the verdict on a plan, if it has one or needs none.
func (m *merge) verdict(p Plan) (_ verdict, known bool) {
	if p.Method == MoveBack || p.Method == RecordOnly || m.verify == "" && !m.hooks.Guard {
		return verdict{message: m.message}, true
	}
	v, known := m.job.verdicts[m.candidate(p)]
	return v, known
}

// check runs every program of the user's that comes before a landing: setup, hooks, the check, and
// the signer of the commits. Any of them may take for ever, so the repository is not locked.
func (m *merge) check(ctx context.Context, p Plan) (err error) {
	v, known := m.verdict(p)
	if !known {
		endCheck := m.store.NoteCheck(m.repo)
		v, err = m.runHooksAndCheck(ctx, m.candidate(p))
		overlapped := endCheck()
		if err != nil {
			return err
		}
		// Two checks may need the same port or database, so only a failure that happened alone counts.
		if overlapped && m.endTurn == nil && task.HasCode(v.refusal, task.RefusedVerifyFailed) {
			m.waitInLine(ctx, m.store.Config.CommandTimeout())
			return nil
		}
		m.job.verdicts[m.candidate(p)], m.job.failedCheck = v, m.job.failedCheck || v.refusal != nil
	}
	if m.reply.Verify = v.verify; v.refusal != nil || m.req.DryRun || p.Method != Commit {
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

// runHooksAndCheck runs them in a scratch worktree of the merged tree.
func (m *merge) runHooksAndCheck(ctx context.Context, c candidate) (verdict, error) {
	v := verdict{message: c.message}
	scratch, err := m.space.OpenCheckWorktree(ctx, c.tree, c.parent)
	if failed, ok := errors.AsType[*workspace.SetupError](err); ok {
		v.verify = failed.Ran
		v.refusal = task.Refuse(task.RefusedVerifyFailed, "setup failed on the merged tree: %s", text.Line(c.setup, 200))
		return v, nil
	}
	if err != nil {
		return v, err
	}
	defer func() {
		if err := m.space.RemoveCheckWorktree(ctx); err != nil {
			m.warn("the check's worktree is left for coppice gc: %v", err)
		}
	}()
	if m.hooks.Guard {
		v.message, err = m.runHooks(ctx, scratch, c)
		if failed, ok := errors.AsType[*worktree.HookError](err); ok {
			problem := task.Refuse(task.RefusedHookFailed, "%s\nHooks run in a scratch worktree, which has only the "+
				"ignored files that setup and .worktreeinclude give it", failed.Message)
			if v.refusal = problem; !m.req.Undo {
				v.refusal = problem.Do(task.ActionContinue, c.task, "to have the agent meet them")
			}
			return v, ctx.Err()
		}
		if err != nil {
			return v, err
		}
	}
	if c.verify == "" {
		return v, nil
	}
	if v.verify, err = scratch.Verify(ctx, c.verify, m.verifyDir); err != nil {
		return v, err
	}
	if !v.verify.Passed {
		v.refusal = task.Refuse(task.RefusedVerifyFailed, "the check failed on the merged tree: %s",
			text.Line(c.verify, 200)).Do(task.ActionSync, c.task, "to let the agent see why")
	}
	return v, nil
}

func (m *merge) runHooks(ctx context.Context, scratch *workspace.CheckWorktree, c candidate) (message string, err error) {
	limit := m.store.Config.CommandTimeout()
	tooSlow := &worktree.HookError{Message: fmt.Sprintf("a commit hook was stopped after %s (command_timeout_ms)", limit)}
	ctx, stop := context.WithTimeoutCause(ctx, limit, tooSlow)
	defer stop()
	return m.hooks.BeforeCommit(ctx, scratch.Checkout,
		worktree.ProposedCommit{Head: scratch.Head, Parent: c.parent, Branch: c.branch, Message: c.message})
}
