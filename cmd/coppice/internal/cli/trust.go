package cli

import (
	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) trustCommand() *cobra.Command {
	return calling(a, &cobra.Command{
		Use:   "trust",
		Short: "Let this repository's commands, hooks and MCP servers run",
		Long: "Let the commands in this repository's .coppice.toml run, and the hooks, MCP servers\n" +
			"and plugins that it gives agents, until they change. Read the files first: they run\n" +
			"with your permissions.",
		Example: "  coppice trust\n  coppice trust --revoke",
		Args:    noArguments,
	}, &task.TrustRequest{}, (*runner.Runner).Trust, printTrust)
}

func printTrust(trust *task.Trust) {
	if !trust.Trusted {
		say("nothing here is trusted now")
		return
	}
	if trust.Setup != "" || trust.Teardown != "" || trust.Verify != "" || len(trust.AllowCommands) > 0 {
		say("trusted %s\n  setup  = %q\n  verify = %q", trust.File, trust.Setup, trust.Verify)
	}
	if trust.Teardown != "" {
		say("  teardown = %q", trust.Teardown)
	}
	if len(trust.AllowCommands) > 0 {
		say("  allow_commands = %q", trust.AllowCommands)
	}
	for _, file := range trust.AgentFiles {
		say("trusted %s", task.Path(file))
	}
}
