package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/web"
)

// The browser face takes the first free port of these, unless it is given one.
const firstWebPort, lastWebPort = 8740, 8759

func (a *app) webCommand() *cobra.Command {
	var port uint16
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Watch and review tasks in a browser",
		Long: "Serve this repository's tasks to a browser on this machine, until Ctrl-C. The address\n" +
			"that it prints lets anybody here act as you, so keep it to yourself.",
		Example: "  coppice web\n  coppice web --port 0 --no-open",
		Args:    noArguments,
	}
	cmd.RunE = a.withRunner(func(ctx context.Context, _ []string) error {
		ctx, stop := untilStopped(ctx)
		defer stop()
		server, err := web.New(ctx, a.runner)
		if err != nil {
			return err
		}
		first, last := firstWebPort, lastWebPort
		if cmd.Flags().Changed("port") {
			first, last = int(port), int(port)
		}
		listener, err := listenOnLoopback(ctx, first, last)
		if err != nil {
			return fmt.Errorf("%w; give another --port, or 0 for any that is free", err)
		}
		if address := server.Address(listener.Addr()); a.json {
			printJSON(map[string]string{"url": address, "single_use_url": server.SingleUseAddress(listener.Addr())})
		} else {
			fmt.Println(address)
			remark("coppice", "open that address in a browser. Ctrl-C stops this; tasks go on")
		}
		if !noOpen {
			openBrowser(server.SingleUseAddress(listener.Addr()))
		}
		return server.Serve(ctx, listener)
	})
	cmd.Flags().Uint16Var(&port, "port", firstWebPort, "Listen on this port; 0 picks a free one.")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "Only print the address.")
	return cmd
}

func listenOnLoopback(ctx context.Context, port, last int) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if errors.Is(err, syscall.EADDRINUSE) && port < last {
		return listenOnLoopback(ctx, port+1, last)
	}
	return listener, err
}

// openBrowser does nothing where there is no desktop, as over SSH. The browser outlives this process.
func openBrowser(address string) {
	program := os.Getenv("BROWSER")
	switch {
	case program != "":
	case runtime.GOOS == "darwin":
		program = "open"
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "":
		program = "xdg-open"
	default:
		return
	}
	// An asynchronous command of a shell ignores Ctrl-C.
	opener := exec.CommandContext(context.Background(), "/bin/sh", "-c", `command -v "$0" >/dev/null && { "$0" "$1" & }`, program, address)
	if opener.Run() != nil {
		remark("warning", "cannot start "+program+", so open the address yourself")
	}
}
