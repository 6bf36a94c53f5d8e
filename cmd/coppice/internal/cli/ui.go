package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/tui"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) uiCommand() *cobra.Command {
	var scope task.Scope
	cmd := &cobra.Command{
		Use:     "ui",
		Short:   "Watch and review tasks in a dashboard",
		Example: "  coppice ui\n  coppice ui --all",
		Args:    noArguments,
		RunE: a.withRunner(func(ctx context.Context, _ []string) error {
			if a.json || !a.terminal || !isTerminal(os.Stdin) {
				return errors.New("the dashboard needs a terminal; coppice list shows the same tasks")
			}
			slog.SetDefault(slog.New(slog.DiscardHandler))
			ctx, stop := untilStopped(ctx)
			defer stop()
			monitor, err := a.runner.Monitor(ctx, scope)
			if err != nil {
				return err
			}
			return tui.Run(ctx, a.runner, monitor, scope)
		}),
	}
	addFlags(cmd, &scope)
	return cmd
}
