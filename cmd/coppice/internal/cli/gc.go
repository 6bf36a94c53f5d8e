package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner/task"
)

func (a *app) gcCommand() *cobra.Command {
	var req task.GCRequest
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Free the worktrees of finished tasks; their work is kept",
		Long: "Free the worktrees of this repository's finished tasks, and delete tasks that have\n" +
			"expired. Pending work stays, and can be diffed, merged, continued or restored.",
		Example: "  coppice gc --dry-run\n  coppice gc --all",
		Args:    cobra.NoArgs,
		RunE: a.withRunner(func(ctx context.Context, _ []string) error {
			gc, err := a.runner.GC(ctx, req)
			if err != nil {
				return err
			}
			a.show(gc, func() {
				var rows [][]string
				for _, t := range gc.Tasks {
					rows = append(rows, []string{t.TaskID, cmp.Or(t.Name, "-"), cmp.Or(string(t.Review), "-"), size(t.Bytes), string(t.Action), strings.Join(t.Notes, "; ")})
				}
				if len(rows) > 0 {
					a.printTable([]string{"TASK", "NAME", "REVIEW", "SIZE", "ACTION", "NOTE"}, rows)
				}
				for _, pool := range gc.Pools {
					printPool(pool)
				}
				if gc.DryRun {
					say("would free %s", size(gc.FreedBytes))
				} else {
					say("freed %s", size(gc.FreedBytes))
				}
			})
			return nil
		}),
	}
	addFlags(cmd, &req)
	return cmd
}

func printPool(pool task.Pool) {
	say("pool of %s: %s, %s", pool.Repository, plural(pool.Spares, "spare worktree"), size(pool.Bytes))
}

func (a *app) warmCommand() *cobra.Command {
	var req task.WarmRequest
	cmd := &cobra.Command{
		Use:     "warm [N]",
		Short:   "Check out spare worktrees ahead of a batch",
		Example: "  coppice warm 8",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.withRunner(func(ctx context.Context, args []string) (err error) {
			if len(args) == 1 {
				if req.Count, err = strconv.Atoi(args[0]); err != nil || req.Count < 1 {
					return fmt.Errorf("the count must be a whole number from 1 up, not %q", args[0])
				}
			}
			pool, err := a.runner.Warm(ctx, req)
			if err == nil {
				a.show(pool, func() { printPool(*pool) })
			}
			return err
		}),
	}
	addFlags(cmd, &req, "count")
	return cmd
}

func size(bytes int64) string {
	value, unit := float64(bytes)/1024, "KiB"
	for _, larger := range []string{"MiB", "GiB"} {
		if value >= 1024 {
			value, unit = value/1024, larger
		}
	}
	return fmt.Sprintf("%.1f %s", value, unit)
}

func (a *app) pathCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "path TASK",
		Short:   "Print the folder that a task works in",
		Example: `  cd "$(coppice path fix-auth)"`,
		Args:    oneTask,
		RunE: a.withRunner(func(ctx context.Context, args []string) error {
			path, err := a.runner.Path(ctx, task.Ref{TaskID: args[0]})
			if err == nil {
				a.show(struct {
					Path string `json:"path"`
				}{path}, func() { say("%s", path) })
			}
			return err
		}),
	}
}
