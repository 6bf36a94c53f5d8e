package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/mcp"
)

const defaultAddress, tokenVariable = "127.0.0.1:8737", "COPPICE_HTTP_TOKEN"

func (a *app) serveCommand() *cobra.Command {
	var address string
	var options mcp.Options
	cmd := &cobra.Command{
		Use:   "serve [--http [ADDRESS]]",
		Short: "Serve MCP on stdin and stdout, or over HTTP",
		Long: "Serve MCP on stdin and stdout, with a log on stderr. Tasks and merges go on when it ends.\n\n" +
			"With --http it serves /mcp and /metrics. Each request needs a bearer token: that in\n" +
			tokenVariable + ", or else the one in the file that it names as it starts.",
		Example: "  coppice serve --toolsets tasks,review\n  coppice serve --http",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.withRunner(func(ctx context.Context, args []string) error {
			if len(args) > 0 && address != defaultAddress {
				return fmt.Errorf("serve takes an address only after --http, not %q", args[0])
			}
			ctx, stop := untilStopped(ctx)
			defer stop()
			// A client that has gone must not end this process half way through a call.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			level := &slog.HandlerOptions{Level: a.runner.LogLevel()}
			slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, level)))
			options.Version = version()
			if address != "" {
				return a.serveHTTP(ctx, options, cmp.Or(strings.Join(args, ""), address))
			}
			slog.Info("serving MCP on stdio", "version", version())
			return mcp.ServeStdio(ctx, a.runner, options, os.Stdin, os.Stdout)
		}),
	}
	cmd.Flags().StringVar(&address, "http", "", "Listen on this address. A port alone is on loopback.")
	cmd.Flags().Lookup("http").NoOptDefVal = defaultAddress
	cmd.Flags().StringSliceVar(&options.Toolsets, "toolsets", nil,
		"Offer only these: "+strings.Join(mcp.ToolsetNames(), ", ")+".")
	return cmd
}

func (a *app) serveHTTP(ctx context.Context, options mcp.Options, address string) (err error) {
	token, source := strings.TrimSpace(os.Getenv(tokenVariable)), tokenVariable
	// Agents inherit the environment, and must not get the key to this server.
	_ = os.Unsetenv(tokenVariable)
	if token == "" {
		if token, source, err = a.runner.HTTPToken(); err != nil {
			return err
		}
	}
	if len(token) < 16 {
		return fmt.Errorf("the token in %s must have 16 characters or more", source)
	}
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = "127.0.0.1:" + port
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--http: %w; give another address, such as --http 127.0.0.1:9000", err)
	}
	defer func() { _ = listener.Close() }()
	remark("coppice", fmt.Sprintf("serving http://%s/mcp; the bearer token is in %s", listener.Addr(), source))
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		remark("warning", "this is not loopback and has no TLS, and whoever has the token can run commands as you")
	}
	return mcp.ServeHTTP(ctx, a.runner, options, listener, token)
}
