package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/runner"
)

const parallelWork = `Have this done by sub-agents, in parallel: %s

1. Split it into tasks whose edit_scopes do not overlap, or call plan_task to do that. Give each a whole brief.
2. Start them with one batch_tasks call, with the project's tests as verify.
3. Call wait_tasks with the batch_id until it is finished.
4. Read diff_task for each. Mend one with revise_task, or give it up with discard_task.
5. Call merge_task with the batch_id, and tell me what landed and what was refused.`

const reviewTask = `Review the work of the task %[1]s.

1. Read its result with watch_task and its changes with diff_task. Trust the diff over the agent's account.
2. Call review_changes with task_id %[1]q and %s.
3. Check each finding against the code, and tell me which are real.
4. Recommend one: merge it, send it the real findings with revise_task, or discard it. Merge only when I agree, with the revision that you read.`

func addPrompts(s *server.MCPServer) {
	add := func(prompt mcp.Prompt, write func(arguments map[string]string) string) {
		s.AddPrompt(prompt, func(_ context.Context, req mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			for _, argument := range prompt.Arguments {
				if argument.Required && strings.TrimSpace(req.Params.Arguments[argument.Name]) == "" {
					missing := fmt.Errorf("missing required argument: %s", argument.Name)
					return nil, server.NewHandlerError(protocolError{missing, mcp.INVALID_PARAMS})
				}
			}
			message := mcp.NewPromptMessage(mcp.RoleUser, mcp.NewTextContent(write(req.Params.Arguments)))
			return mcp.NewGetPromptResult(prompt.Description, []mcp.PromptMessage{message}), nil
		})
	}
	add(mcp.NewPrompt("parallel_work",
		mcp.WithPromptDescription("Split a goal among sub-agents, then review and land their work"),
		mcp.WithArgument("goal", mcp.RequiredArgument(), mcp.ArgumentDescription("What the work is to achieve")),
	), func(arguments map[string]string) string { return fmt.Sprintf(parallelWork, arguments["goal"]) })
	add(mcp.NewPrompt("review_task", mcp.WithPromptDescription("Review a task's work, with a second opinion"),
		mcp.WithArgument("task_id", mcp.RequiredArgument(), mcp.ArgumentDescription("Task id or name")),
		mcp.WithArgument("backend", mcp.ArgumentDescription("The agent to ask for the second opinion")),
	), func(arguments map[string]string) string {
		reviewer := "another backend than the task's own, if health shows one"
		if name := arguments["backend"]; name != "" {
			reviewer = fmt.Sprintf("backend %q", name)
		}
		return fmt.Sprintf(reviewTask, arguments["task_id"], reviewer)
	})
}

// A completer completes the arguments of prompts and resources.
type completer struct{ runner *runner.Runner }

func (c completer) CompletePromptArgument(
	ctx context.Context, _ string, argument mcp.CompleteArgument, _ mcp.CompleteContext,
) (*mcp.Completion, error) {
	const most = 100
	values := []string{}
	switch argument.Name {
	case "task_id":
		values = append(values, c.runner.TaskNames(ctx, argument.Value)...)
	case "backend":
		values = slices.DeleteFunc(c.runner.Backends(),
			func(name string) bool { return !strings.HasPrefix(name, argument.Value) })
	}
	return &mcp.Completion{Values: first(values, most), Total: len(values), HasMore: len(values) > most}, nil
}

func (c completer) CompleteResourceArgument(
	ctx context.Context, uri string, argument mcp.CompleteArgument, earlier mcp.CompleteContext,
) (*mcp.Completion, error) {
	return c.CompletePromptArgument(ctx, uri, argument, earlier)
}
