package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/textfile"
)

func (a *app) batchCommand() *cobra.Command {
	var flags task.BatchRequest
	cmd := &cobra.Command{
		Use:   "batch FILE",
		Short: "Run a plan of tasks, each in its own worktree",
		Long: "Run the plan in FILE, which has batch_tasks' arguments in JSON or TOML, and print a\n" +
			"line as each task's state changes. A FILE of - is stdin. Flags beat the plan's own\n" +
			"top-level keys. Ctrl-C cancels the batch and keeps its work.",
		Example: `  coppice batch plan.toml --dry-run
  coppice batch plan.toml --concurrency 4
  coppice merge --batch latest`,
		Args: cobra.ExactArgs(1),
	}
	cmd.RunE = a.withRunner(func(ctx context.Context, args []string) error {
		source, content, err := readPlan(ctx, args[0])
		if err != nil {
			return err
		}
		plan, err := runner.ParseBatch(content)
		if err != nil {
			return inFile(source, err)
		}
		given := param.Of(&flags)
		for i, p := range param.Of(&plan) {
			if cmd.Flags().Changed(words.FlagName(p.Name)) {
				reflect.ValueOf(p.Field).Elem().Set(reflect.ValueOf(given[i].Field).Elem())
			}
		}
		plan.IgnoreAttention = true
		err = a.batch(ctx, plan)
		if p, ok := errors.AsType[*task.Problem](err); ok && (p.Subject != "" || p.Argument != "") &&
			!cmd.Flags().Changed(words.FlagName(p.Argument)) {
			return inFile(source, runner.LocateInPlan(err, plan, content)) // the argument is a key of the plan, not a flag
		}
		return err
	})
	addFlags(cmd, &flags, "tasks")
	return cmd
}

// readPlan returns a plan's text, and the name of its source for errors.
func readPlan(ctx context.Context, file string) (source string, content []byte, err error) {
	if file == "-" {
		content, err = readStdin(ctx)
		return "stdin", content, err
	}
	content, err = textfile.ReadFile(file, runner.MaxPlanBytes)
	return file, content, err
}

// inFile puts a file's name before the subject of an error.
func inFile(name string, err error) error {
	if subject := task.AsProblem(err).Subject; subject != "" {
		name += ": " + subject
	}
	return task.Within(name, err)
}

func (a *app) batch(ctx context.Context, req task.BatchRequest) error {
	defer a.sayCancelling(ctx, "batch")()
	var follow func(string)
	if !req.Background {
		follow = a.progressLines
	}
	person := a.prompter(req.WaitMS)
	waited, err := a.runner.Batch(ctx, req, follow)
	if err == nil && person != nil && !req.Background {
		waited, err = person.followBatch(ctx, waited, follow)
	}
	if err != nil {
		return err
	}
	a.show(waited, func() { a.printWaited(waited) })
	if req.Background || req.DryRun {
		return nil
	}
	return exitForAll(waited, false)
}

// progressLines prints to stderr, since stdout is for the result.
func (a *app) progressLines(line string) {
	a.busy.print(os.Stderr, task.Printable(line))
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
	case exitForAll(waited, false) != nil:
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

// exitForAll returns the exit status of a wait. A failed attempt does not count if another is recommended.
func exitForAll(waited *task.Waited, anyOne bool) error {
	ended := false
	for _, t := range waited.Tasks {
		passedOver := waited.BatchID != "" && !slices.Contains(waited.MergeOrder, t.TaskID)
		if t.Job.Failed() {
			return exitFailed
		} else if t.Job != nil && t.Status.Finished() {
			ended = ended || !t.Job.Running()
			continue
		}
		if t.Status.Finished() && t.Status != task.Success && !passedOver && (t.Attempt == nil || waited.Finished) {
			return exitFailed
		}
		ended = ended || t.Status.Finished()
	}
	if waited.Finished || anyOne && ended {
		return nil
	}
	return exitStillGoing
}

func printBatchMerge(m *task.Merge) {
	var shown []task.Verify
	for _, t := range m.Tasks {
		switch name := cmp.Or(t.Name, t.TaskID); {
		case t.Error != "":
			say("%s: refused (%s): %s", name, cmp.Or(t.Refused, "error"), t.Error)
		case t.Note != "":
			say("%s: %s", name, t.Note)
		case t.Undone:
			say("%s: taken back", name)
		default:
			say("%s", strings.TrimSpace(fmt.Sprintf("%s: landed %.12s", name, t.Commit)))
		}
		if t.Verify != nil && !slices.ContainsFunc(shown, sameOutput(*t.Verify)) {
			shown = append(shown, *t.Verify)
			printCheck(*t.Verify)
		}
		warn(t.Warnings)
	}
	warn(m.Warnings)
	if len(shown) == 0 {
		printChecks(m)
	}
	if m.ChecksRun != nil {
		say("%s ran", words.Plural(*m.ChecksRun, "check"))
	}
	remark("coppice", m.Error)
}

func sameOutput(a task.Verify) func(task.Verify) bool {
	return func(b task.Verify) bool { return a.Command == b.Command && a.OutputTail == b.OutputTail }
}
