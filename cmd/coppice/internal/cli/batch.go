package cli

import (
	"context"
	"errors"
	"os"
	"reflect"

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
	return exitForWait(waited, false)
}

// progressLines prints to stderr, since stdout is for the result.
func (a *app) progressLines(line string) {
	a.busy.print(os.Stderr, task.Printable(line))
}
