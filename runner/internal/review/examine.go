package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A trial is a merged tree on its parent. As an error, it says that hooks and check
// have yet to see it.
type trial struct {
	tree   worktree.TreeID
	parent worktree.CommitID
	// branch is the one whose tip parent is, if any.
	branch string
}

func (trial) Error() string { return "the merged tree has not been checked" }

// chooseCheck takes the call's command, else the task's, else the repository's.
func (m *merge) chooseCheck() error {
	if m.req.Verify != "" && m.store.Config.DenyAutoApprove {
		return errors.New("verify: refused, because AGY_MCP_DENY_AUTO_APPROVE is set")
	}
	m.check, m.checkDir = cmp.Or(m.req.Verify, m.record.Turn().Settings.Verify), m.record.Subdir
	if m.check != "" {
		return nil
	}
	m.check, m.checkDir = m.project.Verify, ""
	return m.project.Trusted(m.check)
}

// examine runs the hooks and then the check on a merged tree.
func (m *merge) examine(ctx context.Context, t trial) (err error) {
	bench, err := m.space.OpenBench(ctx, t.tree, t.parent)
	if failed, ok := errors.AsType[*workspace.SetupError](err); ok {
		m.reply.Verify = failed.Ran
		return refuse(task.RefusedVerifyFailed, nil, "setup failed on the merged tree: %s", text.Line(failed.Ran.Command, 200))
	} else if err != nil {
		return err
	}
	defer func() {
		if err := bench.Close(ctx); err != nil {
			m.warn("the check's worktree is left for coppice gc: %v", err)
		}
	}()
	message := m.message
	if m.hooks.Guard {
		limit := m.store.Config.CommandTimeout()
		limited, stop := context.WithTimeoutCause(ctx, limit, &worktree.HookError{Message: fmt.Sprintf("a commit hook was stopped after %s (command_timeout_ms)", limit)})
		defer stop()
		message, err = m.hooks.BeforeCommit(limited, bench.Checkout, worktree.ProposedCommit{Head: bench.Head, Parent: t.parent, Branch: t.branch, Message: message})
		if failed, ok := errors.AsType[*worktree.HookError](err); ok {
			return refuse(task.RefusedHookFailed, nil, "%s\nHooks run in a scratch worktree, which has only the ignored files that setup and .worktreeinclude give it. continue_task can have the agent meet them.", failed.Message)
		} else if err != nil {
			return err
		}
	}
	if m.check != "" {
		if m.reply.Verify, err = bench.Verify(ctx, m.check, m.checkDir); err != nil {
			return err
		} else if !m.reply.Verify.Passed {
			return refuse(task.RefusedVerifyFailed, nil, "the check failed on the merged tree: %s; continue_task with sync lets the agent see why", text.Line(m.check, 200))
		}
	}
	m.approved[t] = message
	return nil
}
