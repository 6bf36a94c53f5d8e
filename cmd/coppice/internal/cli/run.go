package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner/task"
)

func (a *app) runCommand() *cobra.Command {
	var req task.Request
	var tool string
	cmd := &cobra.Command{
		Use:   "run [flags] PROMPT",
		Short: "Hand a task to an agent and follow it",
		Long: "Hand a task to an agent, print its transcript as it is written, then the result:\n" +
			"a summary on a terminal, else one last line of JSON. A PROMPT of - is read from\n" +
			"stdin. Ctrl-C cancels the task and keeps its work. With --ask, a terminal\n" +
			"prompts for each request; Ctrl-D leaves it for coppice answer.",
		Example: `  coppice run --worktree --edit-scope internal/auth "Add tests for token expiry"
  coppice run --continue-task latest "Cover clock skew too"
  coppice run --tool explore "Where are sessions invalidated?"
  coppice run --worktree --exec 'gofmt -w .'`,
		RunE: a.withRunner(func(ctx context.Context, args []string) (err error) {
			req.ReadOnly = tool == "explore"
			if !req.ReadOnly && tool != "general" {
				return fmt.Errorf("--tool must be general or explore, not %q", tool)
			}
			if req.Prompt, err = readPrompt(ctx, args); err != nil {
				return err
			}
			req.Prompt = cmp.Or(req.Prompt, req.Exec)
			return a.run(ctx, req)
		}),
	}
	cmd.Flags().StringVar(&tool, "tool", "general", "general may edit; explore is read-only.")
	cmd.Flags().StringVar(&req.Exec, "exec", "", "Run this shell command as the agent. It gets PROMPT on stdin.")
	addFlags(cmd, &req, "prompt")
	return cmd
}

func (a *app) run(ctx context.Context, req task.Request) error {
	return a.start(ctx, req, func(follow func(string)) (task.Reply, error) { return a.runner.Run(ctx, req, follow) })
}

// start makes a call that starts a turn, follows that as req says, and prints the reply.
func (a *app) start(ctx context.Context, req task.Request, call func(follow func(string)) (task.Reply, error)) error {
	defer a.sayCancelling(ctx, "task")()
	follow, finish := a.follow()
	person := a.prompter(req.WaitMS)
	reply, err := call(follow)
	if handle, ok := reply.(*task.Handle); ok && person != nil && !req.Background {
		reply, err = person.followTask(ctx, handle, follow, finish)
	}
	finish()
	a.json = a.json || !a.terminal
	if err != nil {
		return err
	}
	return a.showReply(reply, req.Background, printResult)
}

// showReply prints what a call that starts a turn returned, and gives its exit status.
func (a *app) showReply(reply task.Reply, background bool, printEnded func(*task.Result)) error {
	switch reply := reply.(type) {
	case *task.Result:
		a.show(reply, func() { printEnded(reply) })
	case *task.Handle:
		a.show(reply, func() {
			warn(reply.Warnings)
			say("%[1]s is %[2]s. Follow it with: coppice watch %[1]s", reply.TaskID, reply.Status)
			printOutstanding(reply.TaskID, reply.Outstanding)
		})
		if !background {
			return exitStillGoing
		}
	case *task.Revised: // the drafts were not sent
		a.show(reply, func() {})
		if reply.Failed() {
			printRefusal(reply.Refused, reply.Problem)
		}
	case *task.DryRun:
		a.show(reply, func() {
			warn(reply.Warnings)
			say("would run: %q\nin: %s", reply.Command, reply.Cwd)
			if p := reply.Permissions; p != nil {
				say("may read: %s", strings.Join(p.Read, ", "))
				say("may write: %s", cmp.Or(strings.Join(p.Write, ", "), "nothing"))
				say("may run: %s", strings.Join(p.Run, ", "))
			}
			if reply.ReadOnlyBy != "" {
				say("read-only by: %s", reply.ReadOnlyBy)
			}
			if reply.BaseCommit != "" {
				say("from: %s (with uncommitted work: %t)", reply.BaseCommit, reply.IncludedUncommitted)
			}
		})
	}
	return exitFor(reply)
}
