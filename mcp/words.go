package mcp

import (
	"fmt"

	"github.com/coppice/coppice/runner/task"
)

// actionWords names the tool, and the argument, for each action.
var actionWords = map[task.Action]string{
	task.ActionContinue:   "continue_task",
	task.ActionSync:       "continue_task with sync",
	task.ActionExplore:    "explore_task",
	task.ActionWait:       "wait_tasks",
	task.ActionCancel:     "watch_task with cancel",
	task.ActionDiff:       "diff_task",
	task.ActionMerge:      "merge_task",
	task.ActionUndo:       "merge_task with undo",
	task.ActionDiscard:    "discard_task",
	task.ActionRestore:    "discard_task with restore",
	task.ActionList:       "list_tasks",
	task.ActionListAll:    "list_tasks with all",
	task.ActionListModels: "list_models",
}

// wordProblem words any error for a model that calls tools.
func wordProblem(err error) string {
	p := task.AsProblem(err)
	return p.Sentence(p.Argument, func(next task.NextStep) string {
		switch {
		case next.Action != "" && next.TaskID != "":
			return "use " + actionWords[next.Action] + " on " + next.TaskID
		case next.Action != "":
			return "use " + actionWords[next.Action]
		case next.Value != "":
			return "pass " + next.Argument + ": " + next.Value
		}
		return "pass " + next.Argument
	})
}

// wordResume gives the exact call that carries on. The first release stored only a sentence.
func wordResume(resume *task.Resume, stored string) string {
	if resume == nil {
		return stored
	}
	tool := "general_task"
	if resume.ReadOnly {
		tool = "explore_task"
	}
	return resume.Sentence(fmt.Sprintf(", call %s with %s", tool, encode(resume.Call)))
}
