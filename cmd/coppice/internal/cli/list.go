package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) listCommand() *cobra.Command {
	return calling(a, &cobra.Command{
		Use:     "list",
		Short:   "List this repository's tasks, newest first",
		Example: "  coppice list --review pending\n  coppice list --all --status running",
		Args:    noArguments,
	}, &task.ListRequest{}, (*runner.Runner).List, a.printList)
}

func (a *app) printList(list *task.List) {
	a.printSummaries(list.Tasks, "PROMPT", "no tasks")
	for _, t := range list.Tasks {
		if !t.Status.Finished() {
			printOutstanding(t.TaskID, t.Outstanding)
		}
		if t.Job != nil && t.Job.Status == task.JobLost {
			printJob(t.TaskID, t.Job)
		}
	}
	warn(list.Warnings)
	if list.Elsewhere > 0 {
		remark("warning", describeElsewhere(list.Elsewhere))
	}
	if list.NextCursor != "" {
		remark("more", "add --cursor "+list.NextCursor)
	}
}

func describeElsewhere(count int) string {
	return fmt.Sprintf("%d unfinished tasks are not shown; coppice list --all finds those of other repositories", count)
}

func (a *app) printSummaries(tasks []task.Summary, lastColumn, ifNone string) {
	if len(tasks) == 0 {
		remark("coppice", ifNone)
		return
	}
	var rows [][]string
	for _, t := range tasks {
		files := "-"
		if t.FilesTouchedCount != nil {
			files = strconv.Itoa(*t.FilesTouchedCount)
		}
		if n := t.ScopeViolationsCount; n != nil && *n > 0 {
			files += fmt.Sprintf(" (%d out of scope)", *n)
		}
		status := words.Status(t.Status, t.FinishedReason)
		if len(t.Requests) > 0 {
			status += ", awaiting an answer"
		} else if t.Attention != "" && t.Attention != task.AttentionCompleted && t.Attention != task.AttentionFailed {
			status += ", " + string(t.Attention)
		}
		if job := words.Job(t.Job); job != "" {
			status += ", " + job
		}
		rows = append(rows, []string{
			cmp.Or(t.TaskID, "-"), cmp.Or(t.Name, "-"), status, string(t.Review),
			words.Seconds(t.DurationSeconds), files, t.Prompt,
		})
	}
	a.printTable([]string{"TASK", "NAME", "STATUS", "REVIEW", "TIME", "FILES", lastColumn}, rows)
}
