package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

type recipeCall[Request any] func(*runner.Runner, context.Context, Request, func(string)) (task.Reply, error)

// recipeCommand has fill put the positional arguments in the request, and makes flags of the rest.
func recipeCommand[Request any](
	a *app, cmd *cobra.Command, call recipeCall[Request],
	fill func(ctx context.Context, req *Request, args []string) error, positional ...string,
) *cobra.Command {
	var req Request
	cmd.Long = cmd.Short + ".\nThe answer goes to stdout, and on a terminal the transcript to stderr."
	cmd.RunE = a.withRunner(func(ctx context.Context, args []string) error {
		if err := fill(ctx, &req, args); err != nil {
			return err
		}
		var follow func(string)
		if isTerminal(os.Stderr) {
			follow = a.progressLines
		}
		reply, err := call(a.runner, ctx, req, follow)
		if err != nil {
			return err
		}
		background, _ := cmd.Flags().GetBool("background") // every recipe has it
		return a.showReply(reply, background, printRecipeOutput)
	})
	addFlags(cmd, &req, positional...)
	return cmd
}

func (a *app) planCommand() *cobra.Command {
	return recipeCommand(a, &cobra.Command{
		Use: "plan GOAL", Short: "Have an agent make a plan that coppice batch runs",
		Example: "  coppice plan \"Move the config to TOML\" >../plan.json\n  coppice batch ../plan.json",
	}, (*runner.Runner).Plan, func(ctx context.Context, req *task.PlanRequest, args []string) (err error) {
		req.Goal, err = readPrompt(ctx, args)
		return err
	}, "goal")
}

func (a *app) reviewCommand() *cobra.Command {
	return recipeCommand(a, &cobra.Command{
		Use: "review [TASK]", Short: "Have an agent review a task's work, commits, or your uncommitted changes",
		Args:    cobra.MaximumNArgs(1),
		Example: "  coppice review fix-auth --backend codex\n  coppice review --base main --focus 'error handling'",
	}, (*runner.Runner).Review, func(_ context.Context, req *task.ReviewRequest, args []string) error {
		req.TaskID = strings.Join(args, "")
		return nil
	}, "task_id")
}

func (a *app) digestCommand() *cobra.Command {
	return recipeCommand(a, &cobra.Command{
		Use: "digest QUESTION PATH...", Short: "Have an agent answer a question over many files",
		Example: "  coppice digest \"Where are tokens checked?\" internal --extensions go --exclude '*_test.go'",
	}, (*runner.Runner).Digest, func(_ context.Context, req *task.DigestRequest, args []string) error {
		if len(args) > 0 {
			req.Question, req.Paths = args[0], slices.Concat(req.Paths, args[1:])
		}
		return nil
	}, "question")
}

func (a *app) brainstormCommand() *cobra.Command {
	return recipeCommand(a, &cobra.Command{
		Use: "brainstorm PROMPT", Short: "Have an agent find and score ideas",
		Example: "  coppice brainstorm --methodology lateral --idea-count 5 \"Make the test suite faster\"",
	}, (*runner.Runner).Brainstorm, func(ctx context.Context, r *task.BrainstormRequest, args []string) (err error) {
		r.Prompt, err = readPrompt(ctx, args)
		return err
	}, "prompt")
}

func printRecipeOutput(r *task.Result) {
	switch {
	case r.Plan != nil && r.Response == r.Plan.Summary:
		indented, _ := json.MarshalIndent(r.Plan, "", "  ")
		say("%s", indented)
	case r.Ideas != nil:
		for i, idea := range r.Ideas {
			say("%d. %s (feasibility %d, impact %d, novelty %d)\n   %s",
				i+1, idea.Title, idea.Feasibility, idea.Impact, idea.Novelty, idea.Description)
		}
	case r.Response != "":
		say("%s", r.Response)
	}
	for _, f := range r.Findings {
		if !f.InChange {
			f.Severity += ", not in the change"
		}
		say("%s:%d: %s: %s\n  fix: %s", f.File, f.Line, f.Severity, f.Problem, f.Fix)
	}
	if r.FindingsFile != "" {
		say("and %d more, in %s", r.FindingsCount-len(r.Findings), r.FindingsFile)
	}
	if r.Verdict != "" {
		say("verdict: %s", r.Verdict)
	}
	for _, file := range r.Withheld {
		remark("withheld", fmt.Sprintf("%s: %s", file.Path, file.Reason))
	}
	for _, file := range r.Skipped[:min(len(r.Skipped), 10)] {
		remark("skipped", fmt.Sprintf("%s: %s", file.Path, file.Reason))
	}
	if r.ResponseTruncated {
		remark("warning", "this is only the end of the answer; all of it is in "+r.StreamFile)
	}
	if r.IngestedCount > 0 {
		remark("read", fmt.Sprintf("%s; %d withheld, %d skipped",
			words.Plural(r.IngestedCount, "file"), r.WithheldCount, r.SkippedCount))
	}
	warn(r.Warnings)
	remark("error", r.Error, r.QuotaNote)
}
