package cli

import (
	"strings"
)

// asCommands rewords the runner's advice, which names tools and their arguments.
var asCommands = strings.NewReplacer(
	"discard_task with restore", "coppice restore", "merge_task with undo", "coppice undo", "list_tasks with all", "coppice list --all",
	"continue_task with sync", "coppice run --continue-task with --sync",
	"discard_task", "coppice discard", "diff_task", "coppice diff", "merge_task", "coppice merge", "list_tasks", "coppice list",
	"explore_task", "--tool explore", "allow_scope_violations", "--allow-scope-violations", "allow_unfinished", "--allow-unfinished",
	"worktree: true", "--worktree", "dry_run", "--dry-run", "batch_id: ", "", "allow_overlap", "--allow-overlap", "task_ids: ", "", "task_id: ", "")
