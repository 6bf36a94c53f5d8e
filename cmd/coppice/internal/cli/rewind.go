package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner/task"
)

func (a *app) rewindCommand() *cobra.Command {
	var req task.Request
	cmd := &cobra.Command{
		Use:   "rewind [flags] TASK [PROMPT]",
		Short: "Take a task's files and conversation back to an earlier turn",
		Long: "Take a task's files and conversation back to the end of the turn that --from-turn\n" +
			"names; 0 is the task's start. With a PROMPT the agent carries on from there. The\n" +
			"later turns stay readable with coppice diff --turn, and you can go forward to them.",
		Example: `  coppice rewind latest --from-turn 1
  coppice rewind latest --from-turn 1 --background "Keep the old API, and add a wrapper"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || req.FromTurn == nil {
				return errors.New("rewind takes a task and --from-turn")
			}
			return nil
		},
		RunE: a.withRunner(func(ctx context.Context, args []string) (err error) {
			if req.Prompt, err = readPrompt(ctx, args[1:]); err != nil {
				return err
			}
			if req.ContinueTask = args[0]; len(args) > 1 && req.Prompt == "" {
				return errors.New("the prompt on stdin is empty")
			}
			err = a.run(ctx, task.Rewind(req))
			if problem, refused := errors.AsType[*task.Problem](err); refused && problem.Argument == "continue_task" {
				return task.About("task_id", err)
			}
			return err
		}),
	}
	addOnlyFlags(cmd, &req, "from_turn", "background", "wait_ms")
	return cmd
}
