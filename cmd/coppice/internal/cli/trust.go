package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner/task"
)

func (a *app) trustCommand() *cobra.Command {
	var req task.TrustRequest
	cmd := &cobra.Command{
		Use:     "trust",
		Short:   "Let this repository's setup and verify commands run",
		Long:    "Let the setup and verify commands in this repository's .coppice.toml run, until\nthey change. Read the file first: they run with your permissions.",
		Example: "  coppice trust\n  coppice trust --revoke",
		Args:    cobra.NoArgs,
		RunE: a.withRunner(func(ctx context.Context, _ []string) error {
			trust, err := a.runner.Trust(ctx, req)
			if err != nil {
				return err
			}
			a.show(trust, func() {
				if trust.Trusted {
					say("trusted %s\n  setup  = %q\n  verify = %q", trust.File, trust.Setup, trust.Verify)
				} else {
					say("%s is not trusted", trust.File)
				}
			})
			return nil
		}),
	}
	addFlags(cmd, &req)
	return cmd
}
