package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no argument, but got %q", cmd.Name(), args[0])
	}
	return nil
}

// oneTask is the argument rule of commands that act on a task. It stores the task in id.
func oneTask(id *string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one task: an id, a name or latest; coppice list shows them", cmd.Name())
		}
		*id = args[0]
		return nil
	}
}

// taskOrBatch is oneTask for a command that takes --batch instead.
func taskOrBatch(id, batch *string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if *batch != "" && len(args) == 0 {
			return nil
		}
		return oneTask(id)(cmd, args)
	}
}

// refuseEmpty adds to a command's rule that no argument or flag may be empty. An empty one is most
// often an unset variable; to ignore it could start a task in place, or merge without a guard.
func refuseEmpty(rule cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) (err error) {
		if rule != nil {
			err = rule(cmd, args)
		}
		if slices.Contains(args, "") {
			err = errors.New("an argument is empty")
		}
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if flag.Value.Type() == "string" && strings.TrimSpace(flag.Value.String()) == "" {
				err = fmt.Errorf("--%s is empty", flag.Name)
			}
		})
		if err != nil {
			return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
		}
		return nil
	}
}
