package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) doctorCommand() *cobra.Command {
	return calling(a, &cobra.Command{
		Use:   "doctor",
		Short: "Check this installation, and say how to fix it",
		Long: "Check git, the state folder and the back ends, without spending tokens. It exits 1 if\n" +
			"tasks cannot run.",
		Example: "  coppice doctor\n  coppice doctor --backend claude",
		Args:    noArguments,
	}, &task.HealthRequest{Version: version()}, (*runner.Runner).Health, a.printHealth)
}

func (a *app) printHealth(health *task.Health) {
	var rows [][]string
	for _, c := range health.Worded(words.Step).Checks {
		rows = append(rows, []string{string(c.Status), c.Name, c.Detail})
		if c.Fix != "" {
			rows = append(rows, []string{"", "  fix", c.Fix})
		}
	}
	a.printTable([]string{"STATUS", "CHECK", "DETAIL"}, rows)
}

func (a *app) metricsCommand() *cobra.Command {
	count := func(r *runner.Runner, ctx context.Context, _ struct{}) (*task.Metrics, error) { return r.Metrics(ctx) }
	return calling(a, &cobra.Command{
		Use:     "metrics",
		Short:   "Print counts of tasks, time, tokens and merges for Prometheus",
		Example: "  coppice metrics",
		Args:    noArguments,
	}, &struct{}{}, count, func(m *task.Metrics) { fmt.Print(m.Prometheus()) })
}
