package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) attachCommand() *cobra.Command {
	var ref task.Ref
	var yes bool
	cmd := &cobra.Command{
		Use:   "attach [flags] TASK",
		Short: "Take a task over in its agent's own interactive program",
		Long: "Open the agent's own interactive program on a task's conversation and folder. When\n" +
			"you quit it, the task's check runs, and what changed is audited as a turn. A turn\n" +
			"that is under way is stopped first, if you agree.",
		Example: "  coppice attach latest",
		Args:    oneTask(&ref.TaskID),
		RunE: a.withRunner(func(ctx context.Context, _ []string) error {
			if !a.terminal || !isTerminal(os.Stdin) {
				return errors.New("attach needs a terminal; coppice message tells the agent something without one")
			}
			ctx, stop := untilStopped(ctx)
			defer stop()
			follow, finish := a.follow()
			reply, err := a.runner.Attach(ctx, ref, runner.Person{
				MayStop: func(running task.Summary) error { return mayStop(ctx, running, yes) },
				Opening: func(h *task.Handle) {
					warn(h.Warnings)
					remark("coppice", "opening the agent of "+h.TaskID+"; quit it to end the turn")
				},
				Follow: follow,
			})
			if finish(); err != nil {
				return err
			}
			return a.showReply(reply, false, printResult)
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Stop a turn that is under way without asking.")
	return cmd
}

// mayStop says what stopping a turn does, and asks unless the answer is given.
func mayStop(ctx context.Context, running task.Summary, yes bool) error {
	remark("coppice", fmt.Sprintf("%s is %s; stopping it keeps its files and its conversation",
		running.TaskID, running.Status))
	for _, m := range running.Messages {
		if m.State != task.MessageUndelivered {
			remark("coppice", fmt.Sprintf("%s will not run, and stays listed as undelivered: %s", m.ID, m.Text))
		}
	}
	if yes {
		return nil
	}
	fmt.Fprint(os.Stderr, "Stop it and take over? [y/N] ")
	// A read from the terminal cannot be interrupted, and nothing has changed yet.
	defer context.AfterFunc(ctx, func() { os.Exit(int(exitInterrupted)) })()
	var answer string
	if _, _ = fmt.Scanln(&answer); strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes") {
		return nil
	}
	remark("coppice", "the task goes on")
	return exitFailed
}
