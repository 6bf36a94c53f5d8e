package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner/task"
)

func (a *app) mergeCommand() *cobra.Command {
	var req task.MergeRequest
	cmd := &cobra.Command{
		Use:     "merge TASK",
		Short:   "Land a task's work",
		Long:    "Land a task's work by three-way merge, and free its worktree. A merge that is\nrefused changes nothing and exits 1.",
		Example: "  coppice merge fix-auth\n  coppice merge latest --strategy apply",
		Args:    oneTask,
		RunE: a.withRunner(func(ctx context.Context, args []string) error {
			req.TaskID = args[0]
			return a.showMerge(a.runner.Merge(ctx, req))
		}),
	}
	addFlags(cmd, &req, "task_id")
	return cmd
}

func (a *app) showMerge(m *task.Merge, err error) error {
	if err != nil {
		return err
	}
	a.show(m, func() {
		files := plural(m.PathsCount, "file")
		switch {
		case m.Failed():
			remark("refused ("+string(m.Refused)+")", asCommands.Replace(m.Error))
		case m.DryRun:
			say("%s would land on %s: %s", m.TaskID, m.Target, files)
		case m.Commit == "":
			say("%s is applied to %s, uncommitted: %s", m.TaskID, m.Target, files)
		default:
			say("%s is on %s as %.12s: %s", m.TaskID, m.Target, m.Commit, files)
		}
		warn(m.Warnings)
	})
	return exitIf(m.Failed())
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
				remark("refused ("+string(d.Refused)+")", asCommands.Replace(d.Error))
			case d.Restored:
				say("%s is back in %s", d.TaskID, d.Path)
			default:
				say("%[1]s is discarded. Its work is at %[2]s; coppice restore %[1]s brings it back.", d.TaskID, d.Ref)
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
