package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/mcp"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) watchCommand() *cobra.Command {
	var req task.WatchRequest
	cmd := &cobra.Command{
		Use:   "watch [TASK]",
		Short: "Follow a task's transcript until it ends",
		Long: "Follow a task's transcript until it ends; by default the latest task's. Ctrl-C\n" +
			"leaves the task running. With --wait=false, --cursor or --json it looks once.",
		Example: "  coppice watch\n  coppice watch fix-auth --wait=false --tail-lines 20",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.RunE = a.withRunner(func(ctx context.Context, args []string) error {
		if !cmd.Flags().Changed("wait") {
			req.Wait = !a.json && req.Cursor == nil && !req.Acknowledge
		}
		req.TaskID = strings.Join(args, "")
		return a.watch(ctx, req)
	})
	addFlags(cmd, &req, "task_id", "cancel")
	return cmd
}

func (a *app) watch(ctx context.Context, req task.WatchRequest) error {
	follow, finish := a.follow()
	live := follow
	if !req.Wait || req.Brief {
		live = nil
	}
	w, err := a.runner.Watch(ctx, req, live)
	if err != nil {
		finish()
		return err
	}
	if follow != nil && live == nil && w.Found && !req.Brief && w.Content != "" {
		follow(w.Content)
	}
	finish()
	if !w.Found && a.json {
		printJSON(mcp.Present(w))
		return exitBadCall
	}
	if !w.Found {
		return w.Problem
	}
	a.show(w, func() {
		if w.Result != nil {
			printResult(w.Result)
		} else {
			remark(w.TaskID, fmt.Sprintf("%s, after %s", w.Status, words.Seconds(w.ElapsedSeconds)))
			printOutstanding(w.TaskID, w.Outstanding)
		}
		if w.Job.Running() && live == nil && !req.Brief {
			fmt.Print(w.Job.Output)
		}
		printJob(w.TaskID, w.Job)
	})
	if !req.Wait {
		return nil
	}
	return exitForWatch(w)
}
