package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Show the whole loop in a scratch repository; needs no account",
		Example: "  coppice demo",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !a.json {
				return demo.Run(cmd.Context(), os.Stdout)
			}
			var story strings.Builder
			if err := demo.Run(cmd.Context(), &story); err != nil {
				return err
			}
			printJSON(map[string]string{"transcript": story.String()})
			return nil
		},
	}
}
