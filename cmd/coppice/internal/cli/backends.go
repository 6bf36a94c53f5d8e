package cli

import (
	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) modelsCommand() *cobra.Command {
	return listingCommand(a, "models", (*runner.Runner).Models, func(m *task.Models) string { return m.Models })
}

func (a *app) agentsCommand() *cobra.Command {
	return listingCommand(a, "agents", (*runner.Runner).Agents, func(m *task.Agents) string { return m.Agents })
}

// listingCommand is models or agents.
func listingCommand[Reply any](
	a *app, what string, call runnerCall[task.BackendRequest, Reply], listing func(Reply) string,
) *cobra.Command {
	return calling(a, &cobra.Command{
		Use:     what,
		Short:   "List a back end's " + what,
		Example: "  coppice " + what + " --backend agy",
		Args:    noArguments,
	}, &task.BackendRequest{}, call, func(reply Reply) {
		if text := listing(reply); text != "" {
			say("%s", text)
		} else {
			remark("coppice", "this back end lists no "+what)
		}
	})
}
