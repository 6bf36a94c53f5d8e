package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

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
			return exitForWait(waited, req.Any)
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

func (a *app) printWaited(waited *task.Waited) {
	var summaries []task.Summary
	for _, t := range waited.Tasks {
		result := cmp.Or(t.Error, t.AttentionNote, describeAttempt(t), t.Response)
		t.Prompt = strings.Join(strings.Fields(fmt.Sprintf("%.80s", result)), " ")
		summaries = append(summaries, t.Summary)
	}
	ifNone := "No task is running in this repository; coppice list shows those that have ended."
	if waited.Elsewhere > 0 {
		ifNone = describeElsewhere(waited.Elsewhere)
	}
	a.printSummaries(summaries, "RESULT", ifNone)
	for _, t := range waited.Tasks {
		prefix := cmp.Or(t.Name, t.TaskID) + ": "
		printDenials(prefix, t.DeniedActions)
		printOutstanding(t.TaskID, t.Outstanding)
		printJob(t.TaskID, t.Job)
		for _, warning := range t.Warnings {
			remark("warning", prefix+warning)
		}
	}
	warn(waited.Warnings)
	switch merge := words.Command(task.ActionMerge, waited.BatchID); {
	case waited.DryRun:
		remark("coppice", "The plan is valid, and its tasks would start in this order.")
	case waited.BatchID == "":
	case !waited.Finished:
		remark("next", words.Command(task.ActionWait, waited.BatchID))
	case slices.ContainsFunc(waited.Tasks, func(t task.Report) bool { return t.Job != nil }):
	case exitForWait(waited, false) != nil:
		remark("next", "coppice run --continue-task TASK mends one, and "+merge+" lands the rest")
	default:
		remark("next", "coppice diff TASK, then "+merge)
	}
}

func describeAttempt(t task.Report) string {
	if t.Attempt == nil || t.DiffLines == nil {
		return ""
	}
	summary := fmt.Sprintf("%s, %s, %s",
		strings.TrimSpace(t.Backend+" "+t.Model), words.Plural(*t.DiffLines, "line"), words.Plural(t.TotalTokens, "token"))
	if t.Recommended {
		return "recommended: " + summary
	}
	return summary
}
