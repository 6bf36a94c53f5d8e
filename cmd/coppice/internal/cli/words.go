package cli

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// asCommands rewords the runner's advice, which names tools and their arguments.
var asCommands = strings.NewReplacer(
	"discard_task with restore", "coppice restore", "merge_task with undo", "coppice undo", "list_tasks with all", "coppice list --all",
	"continue_task with sync", "coppice run --continue-task with --sync",
	"discard_task", "coppice discard", "diff_task", "coppice diff", "merge_task", "coppice merge", "list_tasks", "coppice list",
	"explore_task", "--tool explore", "allow_scope_violations", "--allow-scope-violations", "allow_unfinished", "--allow-unfinished",
	"worktree: true", "--worktree", "dry_run", "--dry-run", "batch_id: ", "", "allow_overlap", "--allow-overlap", "task_ids: ", "", "task_id: ", "")

// resumeCommand turns a result's resume_hint into a command to paste.
func resumeCommand(hint string) string {
	lead, arguments, _ := strings.Cut(hint, "_task with ")
	var req task.Request
	if json.Unmarshal([]byte(arguments), &req) != nil {
		return hint
	}
	lead, tool, _ := strings.Cut(lead, ", call ")
	words := []string{"coppice", "run"}
	if tool == "explore" {
		words = append(words, "--tool", tool)
	}
	for _, p := range param.Of(&req) {
		if !p.Given() || p.Name == "prompt" {
			continue
		}
		switch field := p.Field.(type) {
		case *string:
			words = append(words, "--"+flagName(p), quote(*field))
		case *json.RawMessage:
			words = append(words, "--"+flagName(p), quote(string(*field)))
		case *[]string:
			for _, item := range *field {
				words = append(words, "--"+flagName(p), quote(item))
			}
		default:
			words = append(words, "--"+flagName(p))
		}
	}
	return lead + ": " + strings.Join(append(words, quote(req.Prompt)), " ")
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
