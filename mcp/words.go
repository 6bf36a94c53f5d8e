package mcp

import (
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// actionWords names the tool, and the argument, for each action.
var actionWords = map[task.Action]string{
	task.ActionContinue:   "continue_task",
	task.ActionSync:       "continue_task with sync",
	task.ActionSyncAlone:  "revise_task with sync",
	task.ActionComment:    "revise_task with comments",
	task.ActionReview:     "review_changes",
	task.ActionPublish:    "publish_task with pull_request",
	task.ActionExplore:    "explore_task",
	task.ActionWait:       "wait_tasks",
	task.ActionCancel:     "watch_task with cancel",
	task.ActionDiff:       "diff_task",
	task.ActionMerge:      "merge_task",
	task.ActionUndo:       "merge_task with undo",
	task.ActionDiscard:    "discard_task",
	task.ActionRestore:    "discard_task with restore",
	task.ActionPath:       "watch_task",
	task.ActionList:       "list_tasks",
	task.ActionListModels: "list_models",
	task.ActionInit:       "coppice init in a terminal",
	task.ActionTrust:      "coppice trust",
}

// wordProblem words any error for a model that calls tools.
func wordProblem(err error) string {
	p := task.AsProblem(err)
	return p.Sentence(p.Argument, wordStep)
}

func wordStep(next task.NextStep) string {
	switch {
	case next.Action == task.ActionTrust: // only the user may decide that
		return "ask the user to run " + actionWords[next.Action]
	case next.Action != "" && next.Argument != "":
		return fmt.Sprintf("use %s and %s: %s on %s", actionWords[next.Action], next.Argument, next.Value, next.TaskID)
	case next.Action != "" && next.TaskID != "":
		return "use " + actionWords[next.Action] + " on " + next.TaskID
	case next.Action != "":
		return "use " + actionWords[next.Action]
	case next.Value != "":
		return "pass " + next.Argument + ": " + next.Value
	}
	return "pass " + next.Argument
}

// wordMerge returns a copy with its problems and its note written out.
func wordMerge(reply *task.Merge) *task.Merge {
	m := reply.Worded(wordProblem)
	if m.InProgress {
		m.Note = jobNote
	} else if m.Unchecked() {
		m.Note = "No check ran."
	}
	return m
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
	return resume.Preface(wordStep) + resume.Sentence(fmt.Sprintf(", call %s with %s", tool, text.JSON(resume.Call)))
}

const (
	handleNote = "The task goes on, even if this client quits. " +
		"Call wait_tasks for its result, or watch_task to look in or to cancel it."
	answerNote = "The agent waits for an answer: call answer_task for each of requests, and then wait_tasks."
	jobNote    = "It goes on, even if this client quits. Make the same call again for its result, " +
		"or call watch_task to look in or to cancel it."
	jobFailedNote = "A job did not go through, or not wholly: job says why."
)

func handleHint(h task.Handle) string {
	if len(h.Requests) > 0 {
		return answerNote
	}
	return handleNote
}

func watchHint(w task.Watch) (hint string) {
	if w.Problem != nil {
		return wordProblem(w.Problem)
	}
	if w.EndedBeforeCancel {
		hint += "It had already ended, so nothing was cancelled. "
	}
	if w.StreamDeleted {
		hint += "The stream file has been deleted. "
	}
	if w.MoreAfterCursor {
		hint += "There is more: call again with next_cursor. "
	}
	switch {
	case len(w.Requests) > 0:
		return hint + answerNote
	case !w.Status.Finished():
		return hint + "Still " + string(w.Status) +
			": call again with wait: true, or with cursor and wait_ms to follow it."
	case w.Job.Running():
		return hint + "Its " + string(w.Job.Kind) + " is under way: call again with wait: true, or with cancel."
	case w.Job.Failed():
		return hint + jobFailedNote
	case w.Result != nil && w.Review == task.Pending:
		return hint + "Finished. Read diff_task, then call merge_task or discard_task."
	}
	return hint + "Finished."
}

func waitedHint(w task.Waited) string {
	wantsAttention := func(r task.Report) bool { return !r.Status.Finished() && r.Attention != "" }
	switch {
	case w.DryRun:
		return "The plan is valid, and its tasks would start in this order."
	case w.Elsewhere > 0:
		return elsewhereHint(w.Elsewhere)
	case len(w.Tasks) == 0:
		return "No task is running in this repository; list_tasks shows those that have ended."
	case slices.ContainsFunc(w.Tasks, func(r task.Report) bool { return len(r.Requests) > 0 }):
		return answerNote
	case slices.ContainsFunc(w.Tasks, wantsAttention):
		return "A task that still runs wants attention: look with watch_task, then cancel it, " +
			"or call wait_tasks again with acknowledge."
	case !w.Finished:
		return "Some are still going: call wait_tasks again."
	case slices.ContainsFunc(w.Tasks, func(r task.Report) bool { return r.Job.Failed() }):
		return jobFailedNote
	case w.BatchFailed:
		return "Not all have succeeded: continue_task mends one, and restarts those skipped because of it. " +
			"merge_task with batch_id lands the rest."
	case w.BatchID != "":
		return "Read diff_task for each, then call merge_task with batch_id. watch_task has a task's whole result."
	}
	return "For each whose review is pending, read diff_task, then call merge_task or discard_task. " +
		"watch_task has a task's whole result."
}

// elsewhereHint keeps a client that sees no tasks from starting them again.
func elsewhereHint(count int) string {
	return fmt.Sprintf("%d unfinished tasks are not shown; list_tasks with all finds those of other repositories", count)
}
