package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/setup"
)

func (a *app) setupCommand() *cobra.Command {
	var backend string
	var write bool
	cmd := &cobra.Command{
		Use:   "setup CLIENT",
		Short: "Register Coppice with an MCP client",
		Long: "Print what registers Coppice with " + strings.Join(setup.Clients(), ", ") + ".\n" +
			"With --write, put it in that client's config, and leave the rest of that as it is.",
		Example:   "  coppice setup claude\n  coppice setup codex --backend claude --write",
		ValidArgs: setup.Clients(),
		RunE: a.withRunner(func(_ context.Context, args []string) error {
			if names := a.runner.Backends(); backend != "" && !slices.Contains(names, backend) {
				return fmt.Errorf("--backend must be one of %s, not %q", strings.Join(names, ", "), backend)
			}
			registration, err := setup.For(strings.Join(args, " "), backend)
			if err != nil {
				return err
			}
			if write {
				if err := registration.Write(); err != nil {
					return err
				}
			}
			a.show(registration, func() {
				if write {
					say("Coppice is registered in %s. Restart the client.", registration.File)
					if registration.Backup != "" {
						say("The file as it was is in %s.", registration.Backup)
					}
					warn(registration.Warnings)
					return
				}
				remark("coppice", "add this to "+registration.File+", or run again with --write")
				say("%s", registration.Text)
			})
			return nil
		}),
	}
	cmd.Flags().StringVar(&backend, "backend", "", "The default back end for this client's tasks.")
	cmd.Flags().BoolVar(&write, "write", false, "Change the client's config.")
	return cmd
}
