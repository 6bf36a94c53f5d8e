package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) diffCommand() *cobra.Command {
	var req task.DiffRequest
	cmd := &cobra.Command{
		Use:     "diff TASK",
		Short:   "Show what a task changed",
		Long:    "Show what a task changed, even while it runs. Piped, it is a whole patch that\ngit apply takes.",
		Example: "  coppice diff fix-auth\n  coppice diff latest --stat-only\n  coppice diff fix-auth > fix.patch",
		Args:    oneTask(&req.TaskID),
		RunE: a.withRunner(func(ctx context.Context, _ []string) error {
			diff, err := a.runner.Diff(ctx, req)
			if err != nil {
				return err
			}
			a.hideBusy()
			switch {
			case a.json:
				printJSON(diff)
				return nil
			case req.StatOnly:
				a.printChanges(diff.Changes)
			case a.terminal:
				page(ctx, paint.Patch(diff.Patch))
			default:
				_, err = os.Stdout.WriteString(diff.Patch)
			}
			for _, path := range diff.ScopeViolations {
				remark("out of scope", path.String())
			}
			remark("target", diff.Target)
			for _, file := range diff.UnsafeFiles {
				remark("unsafe to land", file.Path.String()+": "+file.Reason)
			}
			for _, path := range diff.Conflicts {
				remark("conflicts with the target", path.String())
			}
			for _, clash := range diff.ConflictsWith {
				remark("conflicts with "+cmp.Or(clash.Name, clash.TaskID), fmt.Sprint(clash.Paths))
			}
			for _, o := range diff.Reviews {
				remark("review by "+o.Backend, o.String()+"; coppice watch "+o.ReviewTaskID+" shows it")
			}
			warn(diff.Warnings)
			return err
		}),
	}
	addFlags(cmd, &req, "task_id")
	return cmd
}

func (a *app) printChanges(changes []task.Change) {
	var rows [][]string
	for _, c := range changes {
		lines, path := fmt.Sprintf("+%d -%d", c.Added, c.Deleted), c.Path.String()
		if c.Binary {
			lines = "binary"
		}
		if c.OldPath != "" {
			path = c.OldPath.String() + " -> " + path
		}
		if c.NewMode != "" {
			path += " (mode " + c.NewMode + ")"
		}
		rows = append(rows, []string{c.Status, lines, path})
	}
	a.printTable([]string{"CHANGE", "LINES", "PATH"}, rows)
}
