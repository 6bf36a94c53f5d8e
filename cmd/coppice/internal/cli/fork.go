package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner/task"
)

func (a *app) forkCommand() *cobra.Command {
	var req task.ForkRequest
	cmd := &cobra.Command{
		Use:   "fork [flags] TASK PROMPT",
		Short: "Start a new task from a turn of another",
		Long: "Start a new task in a new worktree, from the files, settings and conversation of\n" +
			"another, which stays as it is. A PROMPT of - is read from stdin.",
		Example: `  coppice fork latest --from-turn 1 --backend codex "Now add the tests"
  coppice fork latest --background "Try the same with a queue"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("fork takes a task and then a prompt")
			}
			return nil
		},
		RunE: a.withRunner(func(ctx context.Context, args []string) (err error) {
			if req.Prompt, err = readPrompt(ctx, args[1:]); err != nil {
				return err
			}
			req.TaskID = args[0]
			waiting := task.Request{Background: req.Background, WaitMS: req.WaitMS}
			return a.start(ctx, waiting, func(follow func(string)) (task.Reply, error) {
				return a.runner.Fork(ctx, req, follow)
			})
		}),
	}
	addFlags(cmd, &req, "task_id", "prompt")
	return cmd
}
