package words

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestEveryActionHasACommand(t *testing.T) {
	want := map[task.Action]string{
		task.ActionContinue:   "run --continue-task task_x PROMPT",
		task.ActionSync:       "run --continue-task task_x --sync PROMPT",
		task.ActionExplore:    "run --tool explore PROMPT",
		task.ActionSyncAlone:  "sync task_x",
		task.ActionComment:    "comment task_x PATH:LINE TEXT",
		task.ActionReview:     "review task_x",
		task.ActionPublish:    "publish task_x --pull-request",
		task.ActionWait:       "wait task_x",
		task.ActionCancel:     "cancel task_x",
		task.ActionDiff:       "diff task_x",
		task.ActionMerge:      "merge task_x",
		task.ActionUndo:       "undo task_x",
		task.ActionDiscard:    "discard task_x",
		task.ActionRestore:    "restore task_x",
		task.ActionPath:       "path task_x",
		task.ActionList:       "list",
		task.ActionListModels: "models",
		task.ActionInit:       "init",
		task.ActionTrust:      "trust",
	}
	for _, action := range task.Actions() {
		got := Problem(task.Refuse(task.RefusedFailed, "no").Do(action, "task_x", ""))
		if want[action] == "" || got != "no; run `coppice "+want[action]+"`" {
			t.Errorf("%s: %s", action, got)
		}
	}
}

func TestProblemNamesFlags(t *testing.T) {
	no := func() *task.Problem { return task.Refuse(task.RefusedScope, "no") }
	for want, err := range map[string]error{
		"--edit-scope: dry_run.py":  task.Invalid("edit_scope", "dry_run.py"),
		"--batch: no":               task.About("batch_id", no()),
		"no":                        task.About("task_id", no()),
		"docs: edit_scope: no":      task.Within("docs", task.About("edit_scope", no())),
		"no; pass --confine=false":  no().Give("confine", "false", ""),
		"no; pass --strategy apply": no().Give("strategy", "apply", ""),
		"plan: no; pass --worktree": fmt.Errorf("plan: %w", no().Give("worktree", "true", "")),
		"no; pass --allow-scope-violations to land it, or run `coppice wait --batch batch_x`": no().
			Give("allow_scope_violations", "true", "to land it").Do(task.ActionWait, "batch_x", ""),
	} {
		if got := Problem(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestResumeIsACommandToPaste(t *testing.T) {
	call := task.NextTurn{ContinueTask: "task_x", Prompt: "It's allowed."}
	call.AllowCommands = []string{"go test"}
	got := Resume(&task.Result{Resume: &task.Resume{Kind: task.ResumeGrant, Call: call, ReadOnly: true}})
	want := `go on: coppice run --tool explore --continue-task task_x --allow-commands 'go test' "It's allowed."`
	if !strings.HasSuffix(got, want) {
		t.Errorf("got %s", got)
	}
	if got := Resume(&task.Result{ResumeHint: "as stored"}); got != "as stored" {
		t.Errorf("a result of the first release: %s", got)
	}
}
