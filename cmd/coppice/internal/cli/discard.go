package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) discardCommand() *cobra.Command {
	var req task.DiscardRequest
	return calling(a, &cobra.Command{
		Use: "discard TASK", Short: "Free a task's worktree, after saving its work",
		Example: "  coppice discard fix-auth", Args: oneTask(&req.TaskID),
	}, &req, (*runner.Runner).Discard, printDiscard, "task_id")
}

func (a *app) restoreCommand() *cobra.Command {
	req := task.DiscardRequest{Restore: true}
	return calling(a, &cobra.Command{
		Use: "restore TASK", Short: "Bring a task's worktree back, at the same path",
		Example: "  coppice restore fix-auth", Args: oneTask(&req.TaskID),
	}, &req, (*runner.Runner).Discard, printDiscard, "task_id", "restore")
}

func printDiscard(d *task.Discard) {
	switch {
	case d.Failed():
		printRefusal(d.Refused, d.Problem)
	case d.Restored:
		say("%s is back in %s", d.TaskID, d.Path)
	default:
		until := ""
		if !d.Expires.IsZero() {
			until = " until " + d.Expires.Format(time.DateOnly)
		}
		say("%[1]s is discarded. Its work is at %[2]s; coppice restore %[1]s brings it back%[3]s.",
			d.TaskID, d.Ref, until)
	}
	warn(d.Warnings)
}
