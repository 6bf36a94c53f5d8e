package cli

import (
	"context"
	"errors"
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

func exitForWatch(w *task.Watch) error {
	switch {
	case w.Job != nil && w.Status.Finished():
		return exitForJob(w.Job)
	case w.Status == task.Success:
		return nil
	case w.Status.Finished():
		return exitFailed
	}
	return exitStillGoing
}

func (a *app) waitCommand() *cobra.Command {
	var req task.WaitRequest
	cmd := &cobra.Command{
		Use:   "wait [TASK...]",
		Short: "Wait for tasks to end",
		Long: "Wait for tasks to end; by default, all that are unfinished in this repository.\n" +
			"It exits 0 only if those succeeded. In a script, name the tasks: one that has\n" +
			"failed already is not unfinished. It exits 3 early if a running task wants\n" +
			"attention or an answer. For a task that is being merged, it waits for the merge.",
		Example: "  coppice wait\n  coppice wait fix-auth add-docs --any --wait-ms 60000",
		RunE: a.withRunner(func(ctx context.Context, args []string) error {
			waited, err := a.wait(ctx, req, args)
			if err != nil {
				return err
			}
			return exitForAll(waited, req.Any)
		}),
	}
	addFlags(cmd, &req, "task_ids", "cancel")
	return cmd
}

func (a *app) cancelCommand() *cobra.Command {
	req := task.WaitRequest{Cancel: true}
	cmd := &cobra.Command{
		Use:     "cancel TASK...",
		Short:   "Stop tasks or their merges, and keep the work",
		Example: "  coppice cancel fix-auth\n  coppice cancel --batch latest",
		RunE: a.withRunner(func(ctx context.Context, args []string) error {
			if len(args) == 0 && req.BatchID == "" {
				return errors.New("name the tasks to cancel; coppice list --status running shows them")
			}
			_, err := a.wait(ctx, req, args)
			return err
		}),
	}
	addFlags(cmd, &req, "task_ids", "cancel", "any", "wait_ms", "acknowledge")
	return cmd
}

func (a *app) wait(ctx context.Context, req task.WaitRequest, tasks []string) (*task.Waited, error) {
	if len(tasks) > 0 {
		req.TaskIDs = tasks
	}
	var follow func(string)
	if req.BatchID != "" && !req.Cancel {
		follow = a.progressLines
	}
	waited, err := a.runner.Wait(ctx, req, follow)
	if err != nil {
		return nil, err
	}
	a.show(waited, func() { a.printWaited(waited) })
	return waited, nil
}
