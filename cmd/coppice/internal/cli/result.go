package cli

import (
	"fmt"
	"strings"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func printResult(r *task.Result) {
	say("\n%s: %s in %s", r.TaskID, words.Status(r.Status, r.FinishedReason), words.Seconds(r.DurationSeconds))
	for _, turn := range r.EarlierTurns {
		say("%s", strings.TrimSuffix(
			fmt.Sprintf("after turn %d (%s): %s", turn.Turn, turn.FinishedReason, text.Line(turn.Response, 200)), ": "))
	}
	printOutstanding(r.TaskID, r.Outstanding)
	printDenials("", r.DeniedActions)
	if r.Plan != nil || r.Verdict != "" || r.Ideas != nil {
		printRecipeOutput(r)
		return
	}
	if r.Audit != nil {
		printPaths("touched", r.FilesTouched, r.FilesTouchedCount)
		if len(r.ScopeViolations) > 0 {
			printPaths("out of scope", r.ScopeViolations, *r.ScopeViolationsCount)
		}
		if len(r.IgnoredTouched) > 0 {
			printPaths("ignored", r.IgnoredTouched, r.IgnoredTouchedCount)
		}
	}
	if r.Worktree != nil && r.Worktree.Target != "" && r.Review == task.Pending {
		say("target: %s", r.Worktree.Target)
	}
	if r.ReadOnlyBy != "" {
		say("read-only by: %s", r.ReadOnlyBy)
	}
	if o := r.OutsideChanges; o != nil {
		say("changed outside the worktree meanwhile: %s, refs %v, config %v, stash %t",
			words.Plural(o.FilesCount, "file"), o.Refs, o.Config, o.Stash)
		for _, path := range o.Files[:min(len(o.Files), 5)] {
			say("  %s", path)
		}
	}
	remark("error", r.Error)
	remark("note", r.AuditNote, r.QuotaNote)
	warn(r.Warnings)
	switch {
	case r.FinishedReason == task.Denied, r.Resume != nil && r.Resume.Kind == task.ResumeSetUp:
		remark("next", words.Resume(r))
	case r.Review != task.Pending:
	case r.Failed() || r.Audit == nil || len(r.ScopeViolations) > 0:
		say("next: coppice diff %[1]s, then coppice run --continue-task %[1]s PROMPT or coppice discard %[1]s",
			r.TaskID)
	default:
		say("next: coppice diff %[1]s, then coppice merge %[1]s or coppice discard %[1]s", r.TaskID)
	}
}

// printOutstanding says what a task waits for, and which messages its agent has not taken.
func printOutstanding(taskID string, o task.Outstanding) {
	const shown = 20
	for _, m := range o.Messages[:min(len(o.Messages), shown)] {
		remark(taskID, fmt.Sprintf("%s is %s (%s): %s", m.ID, m.State, m.Delivery, text.Line(m.Text, 200)))
	}
	if more := len(o.Messages) - shown; more > 0 {
		remark(taskID, "and "+words.Plural(more, "more message"))
	}
	if !o.ResetsAt.IsZero() {
		remark(taskID, "the quota resets at "+o.ResetsAt.Local().Format("2006-01-02 15:04:05 MST"))
	}
	printRequests(taskID, o.Requests)
}

// printDenials says what was refused, and the flags that would allow it.
func printDenials(prefix string, denied []task.DeniedAction) {
	for _, d := range denied {
		line := prefix + strings.Join(strings.Fields(fmt.Sprintf("%s %.200s", d.DisplayName, d.Target)), " ")
		if flags := words.Grants(d.AllowCommands, d.AddDirs); flags != "" {
			line += " (to allow it:" + flags + ")"
		} else if d.DeniedBy == task.ByRule || d.DeniedBy == task.ByHook {
			line += " (by a " + string(d.DeniedBy) + ")"
		}
		remark("denied", line)
	}
}

func printPaths(label string, paths []task.Path, count int) {
	const shown = 20
	say("%s: %s", label, words.Plural(count, "file"))
	for _, path := range paths[:min(len(paths), shown)] {
		say("  %s", path)
	}
	if more := count - min(len(paths), shown); more > 0 {
		say("  and %d more", more)
	}
}
