package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/mcp"
	"github.com/coppice/coppice/runner"
)

// addCompletion completes the tasks that a command takes, and its back-end flags.
func addCompletion(cmd *cobra.Command) {
	if strings.Contains(cmd.Use, "TASK") {
		cmd.ValidArgsFunction = completing((*runner.Runner).TaskNames)
	}
	backends := completing(func(r *runner.Runner, _ context.Context, _ string) []string { return r.Backends() })
	for flag, complete := range map[string]cobra.CompletionFunc{
		"continue-task": completing((*runner.Runner).TaskNames),
		"backend":       backends, "fallback": backends, "across": backends,
		"tool": oneOf("general", "explore"), "batch": oneOf("latest"), "toolsets": oneOf(mcp.ToolsetNames()...),
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, complete) // most commands lack most of them
	}
}

func completing(list func(r *runner.Runner, ctx context.Context, prefix string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		r, err := runner.Open()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		defer r.Close()
		return list(r, cmd.Context(), prefix), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func oneOf(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}
