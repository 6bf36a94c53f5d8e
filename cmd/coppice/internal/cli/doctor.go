package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner/task"
)

func (a *app) doctorCommand() *cobra.Command {
	req := task.HealthRequest{Version: version()}
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check this installation, and say how to fix it",
		Long:    "Check git, the state folder and the back ends, without spending tokens. It exits 1 if\ntasks cannot run.",
		Example: "  coppice doctor\n  coppice doctor --backend claude",
		Args:    cobra.NoArgs,
		RunE: a.withRunner(func(ctx context.Context, _ []string) error {
			health, err := a.runner.Health(ctx, req)
			if err != nil {
				return err
			}
			a.show(health, func() {
				var rows [][]string
				for _, c := range health.Checks {
					if rows = append(rows, []string{string(c.Status), c.Name, c.Detail}); c.Fix != "" {
						rows = append(rows, []string{"", "  fix", c.Fix})
					}
				}
				a.printTable([]string{"STATUS", "CHECK", "DETAIL"}, rows)
			})
			return exitIf(health.Status == task.LevelError)
		}),
	}
	addFlags(cmd, &req)
	return cmd
}

func (a *app) metricsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "metrics",
		Short:   "Print counts of tasks, time, tokens and merges for Prometheus",
		Example: "  coppice metrics",
		Args:    cobra.NoArgs,
		RunE: a.withRunner(func(ctx context.Context, _ []string) error {
			metrics, err := a.runner.Metrics(ctx)
			if err == nil {
				a.show(metrics, func() { fmt.Print(metrics.Prometheus()) })
			}
			return err
		}),
	}
}
