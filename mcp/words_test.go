package mcp

import (
	"errors"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func TestEveryActionNamesATool(t *testing.T) {
	want := map[task.Action]string{
		task.ActionContinue:   "continue_task",
		task.ActionSync:       "continue_task with sync",
		task.ActionPublish:    "publish_task with pull_request",
		task.ActionExplore:    "explore_task",
		task.ActionSyncAlone:  "revise_task with sync",
		task.ActionComment:    "revise_task with comments",
		task.ActionReview:     "review_changes",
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
	for _, action := range task.Actions() {
		got := wordProblem(task.Refuse(task.RefusedFailed, "no").Do(action, "task_x", ""))
		words := "use " + want[action] + " on task_x"
		if action == task.ActionTrust { // a model must not do that itself
			words = "ask the user to run " + want[action]
		}
		if want[action] == "" || got != "no; "+words {
			t.Errorf("%s: %s", action, got)
		}
	}
}

func TestPresentWordsProblems(t *testing.T) {
	problem := task.Invalid("base", "no").Give("worktree", "true", "to use it").Give("cwd", "", "")
	const words = "base: no; pass worktree: true to use it, or pass cwd"
	for _, c := range []struct {
		reply any
		want  string
	}{
		{errors.New("plain"), `{"error":"plain"}`},
		{task.Within("docs", problem), `{"error":"docs: ` + words + `"}`},
		{&task.Merge{Problem: problem}, `"error":"` + words},
		{&task.Discard{Problem: problem}, `"error":"` + words},
		{&task.Merge{Tasks: []task.Landed{{Error: "no", Problem: problem}}}, `"error":"` + words},
		{&task.Merge{Tasks: []task.Landed{{Problem: problem}}}, `"note":"` + words},
		{&task.Watch{Problem: problem}, `"hint":"` + words},
	} {
		if got := string(text.JSON(Present(c.reply))); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestAResumeIsInAReplyOnlyAsItsHint(t *testing.T) {
	resume := &task.Resume{Kind: task.ResumeGoOn, Call: task.NextTurn{Prompt: "p"}, ReadOnly: true}
	result := &task.Result{Resume: resume}
	for _, reply := range []any{result, &task.Watch{State: &task.State{}, Result: result}} {
		got := string(text.JSON(Present(reply)))
		if !strings.Contains(got, `"To go on, call explore_task with {\"prompt\":\"p\"}"`) || strings.Contains(got, `"resume"`) {
			t.Errorf("got %s", got)
		}
	}
	if result.Resume != resume {
		t.Error("Present changed its argument")
	}
}
