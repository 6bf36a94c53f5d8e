package cli

import (
	"fmt"
	"strconv"
	"strings"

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
	var settings, allowed []string
	for _, setting := range [][2]string{{"setup", trust.Setup}, {"verify", trust.Verify}, {"teardown", trust.Teardown}} {
		if setting[1] != "" {
			settings = append(settings, fmt.Sprintf("%s = %q", setting[0], setting[1]))
		}
	}
	for _, command := range trust.AllowCommands {
		allowed = append(allowed, strconv.Quote(command))
	}
	if len(allowed) > 0 {
		settings = append(settings, "allow_commands = ["+strings.Join(allowed, ", ")+"]")
	}
	if len(settings) > 0 {
		say("trusted %s\n  %s", trust.File, strings.Join(settings, "\n  "))
	}
	for _, file := range trust.AgentFiles {
		say("trusted %s", task.Path(file))
	}
}
