package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) mergeCommand() *cobra.Command {
	return a.merging(&task.MergeRequest{}, &cobra.Command{
		Use:     "merge TASK",
		Short:   "Land a task's work",
		Long:    "Land a task's work by three-way merge, and free its worktree. A merge that is\nrefused changes nothing and exits 1.",
		Example: "  coppice merge fix-auth --verify 'go test ./...'\n  coppice merge latest --strategy apply --paths src\n  coppice merge --batch latest",
	})
}

func (a *app) undoCommand() *cobra.Command {
	return a.merging(&task.MergeRequest{Undo: true}, &cobra.Command{
		Use:     "undo TASK",
		Short:   "Take a task's last landing back",
		Long:    "Take a task's last landing back, and make its work pending again. The branch moves\nback if nothing came after and it was not pushed or tagged; otherwise it gets a revert.",
		Example: "  coppice undo fix-auth",
	}, "undo", "strategy", "target", "branch", "paths", "verify", "revision", "allow_scope_violations", "allow_unfinished", "keep_worktree")
}

func (a *app) merging(req *task.MergeRequest, cmd *cobra.Command, without ...string) *cobra.Command {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if req.BatchID != "" && len(args) == 0 {
			return nil
		}
		return oneTask(cmd, args)
	}
	cmd.RunE = a.withRunner(func(ctx context.Context, args []string) error {
		ctx, stop := untilStopped(ctx)
		defer stop()
		req.TaskID = strings.Join(args, "")
		// A merge cannot outlive this process, so the end of the wait stops it.
		if req.WaitMS != nil && req.BatchID != "" {
			return errors.New("--wait-ms would stop a batch half way; leave it out")
		} else if req.WaitMS != nil && *req.WaitMS >= 0 {
			ctx, stop = context.WithTimeout(ctx, time.Duration(*req.WaitMS)*time.Millisecond)
			defer stop()
			req.WaitMS = nil
		}
		m, err := a.runner.Merge(ctx, *req)
		if errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil {
			return errors.New("--wait-ms ran out, so the merge was stopped; nothing has changed")
		} else if err != nil {
			return err
		}
		a.show(m, func() { printMerge(m.Worded(words.Problem)) })
		return exitIf(m.Failed())
	})
	addFlags(cmd, req, append(without, "task_id")...)
	return cmd
}

func printMerge(m *task.Merge) {
	if m.BatchID != "" {
		printBatchMerge(m)
		return
	}
	files := plural(m.PathsCount, "file")
	printVerify(m.Verify)
	switch {
	case m.Failed():
		remark("refused ("+string(m.Refused)+")", asCommands.Replace(m.Error))
	case m.DryRun:
		say("%s would change %s: %s", m.TaskID, m.Target, files)
	case m.Undone && m.PathsCount == 0:
		say("%s is pending again, but nothing was taken back from %s", m.TaskID, m.Target)
	case m.Undone && m.Commit != "":
		say("%s is reverted on %s by %.12s, and pending again: %s", m.TaskID, m.Target, m.Commit, files)
	case m.Undone:
		say("%s is taken back from %s, and pending again: %s", m.TaskID, m.Target, files)
	case m.Commit == "":
		say("%s is applied to %s, uncommitted: %s", m.TaskID, m.Target, files)
	default:
		say("%s is on %s as %.12s: %s", m.TaskID, m.Target, m.Commit, files)
	}
	if m.Merged && m.Review == task.Pending {
		say("the rest of its work is still pending")
	}
	warn(m.Warnings)
}

func printVerify(v *task.Verify) {
	switch {
	case v == nil:
	case v.Passed:
		say("check passed: %s", v.Command)
	default:
		say("check failed: %s\n%s", v.Command, strings.TrimRight(v.OutputTail, "\n"))
	}
}

func (a *app) discardCommand() *cobra.Command {
	var req task.DiscardRequest
	cmd := a.discarding(&req, &cobra.Command{
		Use: "discard TASK", Short: "Free a task's worktree, after saving its work", Example: "  coppice discard fix-auth",
	})
	addFlags(cmd, &req, "task_id")
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	return a.discarding(&task.DiscardRequest{Restore: true}, &cobra.Command{
		Use: "restore TASK", Short: "Bring a task's worktree back, at the same path", Example: "  coppice restore fix-auth",
	})
}

func (a *app) discarding(req *task.DiscardRequest, cmd *cobra.Command) *cobra.Command {
	cmd.Args = oneTask
	cmd.RunE = a.withRunner(func(ctx context.Context, args []string) error {
		req.TaskID = args[0]
		d, err := a.runner.Discard(ctx, *req)
		if err != nil {
			return err
		}
		a.show(d, func() {
			switch {
			case d.Failed():
				remark("refused ("+string(d.Refused)+")", asCommands.Replace(d.Worded(words.Problem).Error))
			case d.Restored:
				say("%s is back in %s", d.TaskID, d.Path)
			default:
				until := ""
				if !d.Expires.IsZero() {
					until = " until " + d.Expires.Format(time.DateOnly)
				}
				say("%[1]s is discarded. Its work is at %[2]s; coppice restore %[1]s brings it back%[3]s.", d.TaskID, d.Ref, until)
			}
			warn(d.Warnings)
		})
		return exitIf(d.Failed())
	})
	return cmd
}

func exitIf(failed bool) error {
	if failed {
		return exitFailed
	}
	return nil
}
