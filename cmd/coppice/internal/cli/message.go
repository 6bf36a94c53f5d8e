package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) messageCommand() *cobra.Command {
	var req task.MessageRequest
	var typed []string
	cmd := &cobra.Command{
		Use:   "message [flags] TASK TEXT",
		Short: "Tell a task's agent something while it works",
		Long: "Tell a task's agent something while it works. To a finished task it is a further\n" +
			"turn. A TEXT of - is read from stdin.",
		Example: `  coppice message retries --delivery queue "Then update the changelog"
  coppice message retries --withdraw msg_1
  coppice message retries "Use the existing retry helper"
  coppice message retries --delivery interrupt "Stop: that is the wrong package"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) == 1 && req.Withdraw == "" {
				return errors.New("message takes a task and then the text")
			}
			req.TaskID, typed = args[0], args[1:]
			return nil
		},
	}
	send := func(r *runner.Runner, ctx context.Context, req task.MessageRequest) (_ *task.MessageReceipt, err error) {
		if req.Text, err = readPrompt(ctx, typed); err != nil {
			return nil, err
		}
		return r.Message(ctx, req)
	}
	return calling(a, cmd, &req, send, printReceipt, "task_id", "text")
}

func printReceipt(r *task.MessageReceipt) {
	warn(r.Warnings)
	fate := map[task.MessageDelivery]string{
		task.DeliverSteer: "joins the running turn", task.DeliverQueue: "runs as the next turn", task.DeliverInterrupt: "interrupts the turn",
	}
	switch {
	case r.Withdrawn:
		say("%s is withdrawn.", r.MessageID)
	case r.Note != "":
		say("%s: %s. Follow it with: coppice watch %s", r.MessageID, r.Note, r.TaskID)
	default:
		say("%s %s. Follow it with: coppice watch %s", r.MessageID, fate[r.Delivery], r.TaskID)
	}
}
