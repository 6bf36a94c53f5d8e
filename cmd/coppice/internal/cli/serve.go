package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/demo"
	"github.com/coppice/coppice/mcp"
)

func (a *app) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "serve",
		Short:   "Serve MCP on stdin and stdout",
		Long:    "Serve MCP on stdin and stdout, with a log on stderr. Tasks go on when it ends.",
		Example: "  claude mcp add --transport stdio coppice -- coppice serve",
		Args:    cobra.NoArgs,
		RunE: a.withRunner(func(ctx context.Context, _ []string) error {
			ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			// A client that has gone must not end this process half way through a merge.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: a.runner.LogLevel()})))
			slog.Info("serving MCP on stdio", "version", version())
			return mcp.ServeStdio(ctx, a.runner, version(), os.Stdin, os.Stdout)
		}),
	}
}

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Show the whole loop in a scratch repository; needs no account",
		Example: "  coppice demo",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), os.Stdout) },
	}
}
