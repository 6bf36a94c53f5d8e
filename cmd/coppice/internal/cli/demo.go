package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/demo"
	"github.com/coppice/coppice/cmd/coppice/internal/demo/agent"
)

func (a *app) demoCommand() *cobra.Command {
	var web, noOpen, asAgent bool
	var port uint16
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Show the whole loop in a scratch repository; needs no account",
		Example: "  coppice demo\n  coppice demo --web",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case asAgent:
				return agent.Serve(cmd.Context(), os.Stdin, os.Stdout)
			case web && a.json:
				return errors.New("--web prints only an address; leave out --json")
			case web:
				return demoInBrowser(cmd.Context(), int(port), noOpen)
			case noOpen || cmd.Flags().Changed("port"):
				return errors.New("--port and --no-open need --web")
			}
			return a.demoInTerminal(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&web, "web", false, "Start a fleet of scripted tasks, and show it in the browser until Ctrl-C.")
	flags.Uint16Var(&port, "port", 0, "With --web: the port. Default: any that is free.")
	flags.BoolVar(&noOpen, "no-open", false, "With --web: only print the address.")
	flags.BoolVar(&asAgent, "agent", false, "Be the fleet's scripted agent.")
	flags.Lookup("agent").Hidden = true
	return cmd
}

func (a *app) demoInTerminal(ctx context.Context) error {
	if !a.json {
		return demo.Run(ctx, os.Stdout)
	}
	var story strings.Builder
	if err := demo.Run(ctx, &story); err != nil {
		return err
	}
	printJSON(map[string]string{"transcript": story.String()})
	return nil
}

func demoInBrowser(ctx context.Context, port int, noOpen bool) error {
	ctx, stop := untilStopped(ctx)
	defer stop()
	web := demo.Web{Port: port, Stdout: os.Stdout, Stderr: os.Stderr}
	if !noOpen {
		web.Open = openBrowser
	}
	return web.Run(ctx)
}
