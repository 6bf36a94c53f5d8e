package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) gcCommand() *cobra.Command {
	return calling(a, &cobra.Command{
		Use:   "gc",
		Short: "Free the worktrees of finished tasks; their work is kept",
		Long: "Free the worktrees of this repository's finished tasks, and delete tasks that have\n" +
			"expired. Pending work stays, and can be diffed, merged, continued or restored.\n" +
			"Ignored files that a task made or changed stay too, unless they can be built again.",
		Example: "  coppice gc --dry-run\n  coppice gc --all\n  coppice gc --drop-ignored --dry-run",
		Args:    noArguments,
	}, &task.GCRequest{}, (*runner.Runner).GC, a.printGC)
}

func (a *app) printGC(gc *task.GC) {
	var rows [][]string
	for _, t := range gc.Tasks {
		rows = append(rows, []string{
			t.TaskID, cmp.Or(t.Name, "-"), cmp.Or(string(t.Review), "-"), size(t.Bytes), string(t.Action),
			strings.Join(t.Notes, "; "),
		})
	}
	if len(rows) > 0 {
		a.printTable([]string{"TASK", "NAME", "REVIEW", "SIZE", "ACTION", "NOTE"}, rows)
	}
	for _, t := range gc.Tasks {
		for _, path := range t.DroppedIgnored {
			if gc.DryRun {
				say("%s: would delete %s", t.TaskID, path)
			} else {
				say("%s: deleted %s", t.TaskID, path)
			}
		}
	}
	for _, pool := range gc.Pools {
		printPool(&pool)
	}
	if gc.DryRun {
		say("would free %s", size(gc.FreedBytes))
	} else {
		say("freed %s", size(gc.FreedBytes))
	}
}

func printPool(pool *task.Pool) {
	say("pool of %s: %s, %s", pool.Repository, words.Plural(pool.Spares, "spare worktree"), size(pool.Bytes))
}

func (a *app) warmCommand() *cobra.Command {
	var req task.WarmRequest
	return calling(a, &cobra.Command{
		Use:     "warm [N]",
		Short:   "Check out spare worktrees ahead of a batch",
		Example: "  coppice warm 8",
		Args:    cobra.MaximumNArgs(1),
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			for _, count := range args {
				if req.Count, err = strconv.Atoi(count); err != nil || req.Count < 1 {
					return fmt.Errorf("the count must be a whole number from 1 up, not %q", count)
				}
			}
			return nil
		},
	}, &req, (*runner.Runner).Warm, printPool, "count")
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
