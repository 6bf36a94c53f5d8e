package cli

import (
	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"

	"github.com/spf13/cobra"
)

func (a *app) showCommand() *cobra.Command {
	var req task.HistoryRequest
	var whole bool
	cmd := &cobra.Command{
		Use:   "show [flags] [TASK]",
		Short: "Tell what a task was asked, what it did and what that cost",
		Long: "Tell each turn's prompt, outcome, files, check, tokens and time, then the landings\n" +
			"and the total. Cost is shown where the agent reports it.",
		Example: "  coppice show fix-auth\n  coppice show --batch latest",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return oneTask(&req.TaskID)(cmd, args)
		},
	}
	calling(a, cmd, &req, (*runner.Runner).History, func(h *task.History) { say("%s", words.History(*h, whole)) }, "task_id")
	cmd.Flags().BoolVar(&whole, "whole", false, "Cut no prompt, answer or list of files short.")
	return cmd
}
