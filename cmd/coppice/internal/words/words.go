// Package words puts the runner's problems and next steps as commands and flags. Of Coppice's
// packages it imports only task and text.
package words

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// commands has the command for each action. TASK stands for the task or the batch.
var commands = map[task.Action]string{
	task.ActionContinue:   "run --continue-task TASK PROMPT",
	task.ActionSync:       "run --continue-task TASK --sync PROMPT",
	task.ActionSyncAlone:  "sync TASK",
	task.ActionComment:    "comment TASK PATH:LINE TEXT",
	task.ActionReview:     "review TASK",
	task.ActionPublish:    "publish TASK --pull-request",
	task.ActionWait:       "wait TASK",
	task.ActionCancel:     "cancel TASK",
	task.ActionDiff:       "diff TASK",
	task.ActionMerge:      "merge TASK",
	task.ActionUndo:       "undo TASK",
	task.ActionDiscard:    "discard TASK",
	task.ActionRestore:    "restore TASK",
	task.ActionExplore:    "run --tool explore PROMPT",
	task.ActionPath:       "path TASK",
	task.ActionList:       "list",
	task.ActionListModels: "models",
	task.ActionInit:       "init",
	task.ActionTrust:      "trust",
}

// positional are the arguments that commands take without a flag.
var positional = []string{"task_id", "task_ids", "request_id", "prompt", "tasks", "goal", "question", "count", "drop"}

// Problem words any error for the command line.
func Problem(err error) string {
	p := task.AsProblem(err)
	switch {
	case p.Subject != "": // the argument is a key in a plan's file
		return p.Sentence(p.Argument, Step)
	case p.Argument == "" || slices.Contains(positional, p.Argument):
		return p.Sentence("", Step)
	}
	return p.Sentence("--"+FlagName(p.Argument), Step)
}

// Step words one next step.
func Step(next task.NextStep) string {
	switch flag := "--" + FlagName(next.Argument); {
	case next.Action != "" && next.Argument != "":
		return "run `" + Command(next.Action, next.TaskID) + " " + flag + " " + text.Quote(next.Value) + "`"
	case next.Action != "":
		return "run `" + Command(next.Action, next.TaskID) + "`"
	case slices.Contains(positional, next.Argument):
		return "give " + strings.ToUpper(next.Argument)
	case next.Value == "" || next.Value == "true":
		return "pass " + flag
	case next.Value == "false":
		return "pass " + flag + "=false"
	default:
		return "pass " + flag + " " + text.Quote(next.Value)
	}
}

// Command returns the command line that does an action to a task or a batch.
func Command(action task.Action, id string) string {
	if task.IsBatchID(id) {
		id = "--batch " + id
	}
	return "coppice " + strings.Replace(commands[action], "TASK", cmp.Or(id, "TASK"), 1)
}

// FlagName returns the name of the flag for an argument, without the leading hyphens.
func FlagName(argument string) string {
	if argument == "batch_id" {
		return "batch"
	}
	return strings.ReplaceAll(argument, "_", "-")
}

// Resume says how to carry on from a result, with a command to paste.
func Resume(result *task.Result) string {
	if result.Resume == nil { // the first release stored only a sentence
		return result.ResumeHint
	}
	call := result.Resume.Call
	line := "coppice run"
	if result.Resume.ReadOnly {
		line += " --tool explore"
	}
	line += " --continue-task " + text.Quote(call.ContinueTask) + Grants(call.AllowCommands, call.AddDirs)
	if call.AutoApprove {
		line += " --auto-approve"
	}
	if call.OutputSchema != nil {
		line += " --output-schema " + text.Quote(string(call.OutputSchema))
	}
	return result.Resume.Preface(Step) + result.Resume.Sentence(": "+line+" "+text.Quote(call.Prompt))
}

// Grants returns the flags that allow commands and folders, each after a space.
func Grants(commands, dirs []string) (flags string) {
	for _, command := range commands {
		flags += " --allow-commands " + text.Quote(command)
	}
	for _, dir := range dirs {
		flags += " --add-dirs " + text.Quote(dir)
	}
	return flags
}

// Plural returns a count with its noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
