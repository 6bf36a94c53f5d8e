// Package cli parses the command line and prints replies. What the commands do is in
// package runner; of the core, it imports only that, with its task, param, text and textfile.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/mcp"
	"github.com/coppice/coppice/runner"
)

// An app is what every command shares.
type app struct {
	runner   *runner.Runner
	json     bool
	terminal bool
	busy     busyLine
}

// Main runs a command line and returns its exit status.
func Main(args []string) int {
	ctx := untilInterrupted()
	a := &app{terminal: isTerminal(os.Stdout)}
	root := a.root(strings.Join(args[:min(1, len(args))], ""))
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	code, reported := errors.AsType[exitCode](err)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return int(exitInterrupted)
	case reported:
		return int(code)
	}
	if a.json || slices.Contains(args, "--json") { // a bad flag may have come first
		printJSON(mcp.Present(err))
	}
	remark("coppice", words.Problem(err))
	return int(exitBadCall)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Commands returns the command tree, for the manual's pages.
func Commands() *cobra.Command { return new(app).root("") }

// root has just the command named only, if there is one, and otherwise all.
func (a *app) root(only string) *cobra.Command {
	root := &cobra.Command{
		Use:   "coppice",
		Short: "Hand coding tasks to sub-agents, each in its own git worktree",
		Long: "Coppice hands coding tasks to sub-agents, each in its own git worktree, says\n" +
			"exactly what they changed, and lands the work after review.\n\n" +
			"To see it work, run coppice demo. Each command's --help has examples. A TASK is\n" +
			"an id, a name or latest. With no command and input from a pipe, it serves MCP.",
		Example: `  coppice setup claude --write
  coppice run --worktree "Add tests for token expiry"
  coppice diff latest
  coppice merge latest`,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if isTerminal(os.Stdin) {
				return cmd.Help()
			}
			return a.serveCommand().RunE(cmd, args)
		},
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "Print the MCP tool's result.")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	cobra.EnableCommandSorting = false
	a.addCommands(root, only)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  coppice completion bash >~/.coppice.bash"
	}
	root.SetGlobalNormalizationFunc(shortNames)
	return root
}

// withRunner opens the runner only for commands that use it, so that help and
// version work whatever is wrong with the settings.
func (a *app) withRunner(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		if a.runner, err = runner.Open(); err != nil {
			return err
		}
		defer a.runner.Close()
		slog.SetLogLoggerLevel(a.runner.LogLevel())
		log.SetFlags(0)
		a.busy.enable(busyLabels[cmd.Name()])
		if typing := slices.Contains(args, "-") && isTerminal(os.Stdin); !typing {
			a.busy.show()
		}
		defer a.busy.hide()
		return run(cmd.Context(), args)
	}
}

// A runnerCall is a method of the runner.
type runnerCall[Request, Reply any] = func(*runner.Runner, context.Context, Request) (Reply, error)

// calling makes cmd one call of the runner, whose reply it prints. Each argument of req that is
// not in except gets a flag.
func calling[Request, Reply any](
	a *app, cmd *cobra.Command, req *Request, call runnerCall[Request, Reply], forPeople func(Reply), except ...string,
) *cobra.Command {
	cmd.RunE = a.withRunner(func(ctx context.Context, _ []string) error {
		reply, err := call(a.runner, ctx, *req)
		if err != nil {
			return err
		}
		a.show(reply, func() { forPeople(reply) })
		return exitFor(reply)
	})
	addFlags(cmd, req, except...)
	return cmd
}
