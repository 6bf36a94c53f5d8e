package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) mergeCommand() *cobra.Command {
	return a.merging(&task.MergeRequest{}, &cobra.Command{
		Use:   "merge TASK...",
		Short: "Land a task's work",
		Long: "Land a task's work by three-way merge, and free its worktree. A merge that is\n" +
			"refused changes nothing and exits 1.",
		Example: `  coppice merge fix-auth --verify 'go test ./...'
  coppice merge latest --strategy apply --paths src
  coppice merge --batch latest --verify-together`,
	})
}

// undoHelp replaces the help of the flags that undo shares with merge.
var undoHelp = map[string]string{
	"message":          "The message of the revert, if it needs one.",
	"revision":         "From coppice show --json: refuse if it would take back another revision.",
	"allow-unfinished": "Undo a turn in place that was lost, or shared the checkout.",
	"dry-run":          "Only show what would be taken back.",
	"wait-ms":          "Wait at most this long; the undo goes on.",
}

func (a *app) undoCommand() *cobra.Command {
	cmd := a.merging(&task.MergeRequest{Undo: true}, &cobra.Command{
		Use:   "undo TASK...",
		Short: "Take a task's last landing back",
		Long: "Take a task's last landing back, and make its work pending again. The branch moves\n" +
			"back if nothing came after and it was not pushed or tagged; otherwise it gets a revert.\n" +
			"For a task that ran in place, take back its last turn that changed files, and keep later edits;\n" +
			"if that turn was lost or shared the checkout with another, that needs --allow-unfinished.",
		Example: "  coppice undo fix-auth",
	}, "undo", "strategy", "target", "branch", "paths", "verify", "verify_together",
		"skip_checks", "allow_scope_violations", "allow_files", "keep_task_side", "keep_worktree")
	for name, help := range undoHelp {
		cmd.Flags().Lookup(name).Usage = help
	}
	return cmd
}

func (a *app) merging(req *task.MergeRequest, cmd *cobra.Command, without ...string) *cobra.Command {
	cmd.Args = tasksToMerge(req)
	return calling(a, cmd, req, (*runner.Runner).Merge, printMerge, append(without, "task_id", "task_ids")...)
}

// tasksToMerge takes one task, several, or none with --batch.
func tasksToMerge(req *task.MergeRequest) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 || len(args) == 1 && req.VerifyTogether {
			req.TaskIDs = args
			return nil
		}
		return taskOrBatch(&req.TaskID, &req.BatchID)(cmd, args)
	}
}

func printMerge(m *task.Merge) {
	if m.InProgress {
		warn(m.Warnings)
		remark("coppice", jobGoesOn)
		return
	}
	m = m.Worded(words.Problem)
	if m.TaskID == "" {
		printBatchMerge(m)
		return
	}
	files := words.Plural(m.PathsCount, "file")
	printChecks(m)
	if m.Branch != "" && m.Branch != m.Target {
		m.Target = m.Branch + " (for " + m.Target + ")"
	}
	switch {
	case m.Failed():
		remark("refused ("+string(m.Refused)+")", m.Error)
		remark("target", m.Target)
	case m.DryRun:
		say("%s would change %s: %s", m.TaskID, m.Target, files)
	case m.Undone && m.Review == task.NoReview:
		say("a turn of %s is taken back from %s: %s", m.TaskID, m.Target, files)
		for _, path := range m.Paths {
			say("  %s", path)
		}
	case m.Undone && m.PathsCount == 0:
		say("%s is pending again, but nothing was taken back from %s", m.TaskID, m.Target)
	case m.Undone && m.Commit != "":
		say("%s is reverted on %s by %.12s, and pending again: %s", m.TaskID, m.Target, m.Commit, files)
	case m.Undone:
		say("%s is taken back from %s, and pending again: %s", m.TaskID, m.Target, files)
	case m.Commit == "":
		say("%s is applied to %s, uncommitted: %s", m.TaskID, m.Target, files)
	default:
		say("%s is on %s as %.12s: %s", m.TaskID, m.Target, m.Commit, files)
	}
	if m.Merged && m.Review == task.Pending {
		say("the rest of its work is still pending")
	}
	warn(m.Warnings)
}

func printChecks(m *task.Merge) {
	checks := m.Checks
	if len(checks) == 0 && m.Verify != nil { // setup failed, so no check ran
		checks = []task.Verify{*m.Verify}
	}
	for _, v := range checks {
		printCheck(v)
	}
	if m.Unchecked() {
		say("no check ran")
	}
}

func printCheck(v task.Verify) {
	if v.Passed {
		say("check passed: %s", v.Command)
	} else {
		say("check failed: %s\n%s", v.Command, strings.TrimRight(v.OutputTail, "\n"))
	}
}

func printBatchMerge(m *task.Merge) {
	var shown []task.Verify
	for _, t := range m.Tasks {
		switch name := cmp.Or(t.Name, t.TaskID); {
		case t.Error != "":
			say("%s: refused (%s): %s", name, cmp.Or(t.Refused, "error"), t.Error)
		case t.Note != "":
			say("%s: %s", name, t.Note)
		case t.Undone:
			say("%s: taken back", name)
		default:
			say("%s", strings.TrimSpace(fmt.Sprintf("%s: landed %.12s", name, t.Commit)))
		}
		if t.Verify != nil && !slices.ContainsFunc(shown, sameOutput(*t.Verify)) {
			shown = append(shown, *t.Verify)
			printCheck(*t.Verify)
		}
		warn(t.Warnings)
	}
	warn(m.Warnings)
	if len(shown) == 0 {
		printChecks(m)
	}
	if m.ChecksRun != nil && !m.Unchecked() {
		say("%s ran", words.Plural(*m.ChecksRun, "check"))
	}
	remark("coppice", m.Error)
}

func sameOutput(a task.Verify) func(task.Verify) bool {
	return func(b task.Verify) bool { return a.Command == b.Command && a.OutputTail == b.OutputTail }
}
