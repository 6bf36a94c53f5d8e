package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) answerCommand() *cobra.Command {
	var req task.AnswerRequest
	cmd := &cobra.Command{
		Use:   "answer [flags] TASK REQUEST [allow|always|deny]",
		Short: "Answer what a task's agent has asked",
		Long: "Answer a request of a task that was started with --ask. allow is for that one action,\n" +
			"and always for the rest of the task. A question takes --text.",
		Example: `  coppice answer upgrade req_1 allow
  coppice answer fetch-lib req_1 deny --text "Use the vendored copy"
  coppice answer pick-store req_1 --text "PostgreSQL"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 || len(args) > 3 || len(args) == 3 && req.Decision != "" {
				return errors.New("answer takes a task, a request's id and one decision")
			}
			if req.TaskID, req.RequestID = args[0], args[1]; len(args) == 3 {
				req.Decision = task.Decision(args[2])
			}
			return nil
		},
	}
	return calling(a, cmd, &req, (*runner.Runner).Answer, func(r *task.Answered) {
		say("%s is answered. Follow the task with: coppice watch %s", r.RequestID, r.TaskID)
		printRequests(r.TaskID, r.Requests)
	}, "task_id", "request_id")
}

// printRequests shows what waits for an answer, each with the command that gives one.
func printRequests(taskID string, requests []task.AgentRequest) {
	for _, r := range requests {
		printRequest(taskID, r)
		answer := "coppice answer " + taskID + " " + r.ID
		if r.Kind == task.RequestQuestion {
			remark("next", answer+" --text ANSWER")
		} else {
			remark("next", answer+" allow (or always, or deny --text REASON)")
		}
	}
}

func printRequest(taskID string, r task.AgentRequest) {
	// The indent keeps a later line of the target from passing for one of ours.
	remark(taskID+" asks", r.ID+", "+string(r.Kind)+": "+strings.ReplaceAll(task.Printable(r.Target), "\n", "\n    | "))
	if r.Kind == task.RequestQuestion {
		for i, choice := range r.Options {
			remark("  "+strconv.Itoa(i+1), strings.Join(strings.Fields(choice), " "))
		}
	}
	remark("  note", r.Note)
	remark("  always allows", strings.Join(r.AlwaysAllows, ", "))
}
