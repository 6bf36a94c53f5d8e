package tui

import (
	"cmp"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

var actionKeys = map[task.Action]string{
	task.ActionContinue: "c", task.ActionSync: "C", task.ActionCancel: "x", task.ActionDiff: "tab",
	task.ActionMerge: "m", task.ActionUndo: "u", task.ActionDiscard: "d", task.ActionRestore: "R",
	task.ActionSyncAlone: "U", task.ActionComment: "i",
}

// describeError words an error or a refusal. Its next steps are keys, or else commands.
func describeError(err error) string {
	problem := task.AsProblem(err)
	return problem.Sentence(problem.Argument, func(step task.NextStep) string {
		switch key := actionKeys[step.Action]; {
		case key != "" && step.Argument == "":
			return "use the key " + key + " on " + cmp.Or(step.TaskID, "the task")
		case step.Action != "" && step.Argument == "":
			return "run `" + words.Command(step.Action, step.TaskID) + "`"
		case step.Argument == "strategy" && step.Value == string(task.StrategyApply):
			return "apply it with the key A"
		}
		return words.Step(step) + " on the command line"
	})
}
