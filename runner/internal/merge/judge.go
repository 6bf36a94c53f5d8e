package merge

import (
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func wasDiscarded(t *state.Task) *task.Problem {
	return task.Refuse(task.RefusedEmpty, "%s was discarded", t.Label()).Do(task.ActionRestore, t.ID, "to bring it back")
}

func whyEmpty(t *state.Task, findings workspace.Findings) error {
	switch {
	case t.Review() == task.Merged:
		return task.Refuse(task.RefusedEmpty, "%s is merged already, and needs nothing more unless that landing was dropped",
			t.Label()).
			Do(task.ActionUndo, t.ID, "to make its work pending again")
	case t.Worktree.BaseMoves.HoldsMerge():
		return task.Refuse(task.RefusedEmpty, "%s has only merged other commits; that merge is in its worktree and on "+
			"its branch, if it has one, so merge it yourself and then discard the task", t.Label())
	case len(findings.Ignored) > 0:
		return task.Refuse(task.RefusedEmpty, "%s has changed only ignored files, which are never merged: %s",
			t.Label(), text.Some(findings.Ignored))
	}
	return task.Refuse(task.RefusedEmpty, "%s has no changes", t.Label())
}

// judge refuses work that may not land on any target. A new rule about the work itself goes here;
// one about how it meets its target goes in plan.
func judge(t *state.Task, req task.MergeRequest, findings workspace.Findings, unresolved, unsettled []string) error {
	unfinished := func(format string, args ...any) error {
		return task.Refuse(task.RefusedUnfinished, format, args...).
			Do(task.ActionContinue, t.ID, "to finish it").Give("allow_unfinished", "true", "to land it as it is")
	}
	switch label, result := t.Label(), t.LastEditTurn().Result; {
	case result.Failed() && !req.AllowUnfinished:
		return unfinished("%s ended as %s (%s), so its work may be half done", label, result.Status, result.FinishedReason)
	case t.Worktree.GitOperation != "" && !req.AllowUnfinished:
		return unfinished("%s left its worktree in the middle of a %s", label, t.Worktree.GitOperation)
	case len(findings.Violations) > 0 && !req.AllowScopeViolations:
		return task.Refuse(task.RefusedScope, "%s changed %s, outside its scope (%s)",
			label, text.Some(findings.Violations), text.Some(findings.Patterns)).At(findings.Violations).
			Do(task.ActionContinue, t.ID, "to have that undone").
			Give("paths", "", "to land the rest").Give("allow_scope_violations", "true", "to land it all")
	case len(unresolved) > 0:
		return task.Refuse(task.RefusedConflict, "conflict markers are still in %s", text.Some(unresolved)).
			At(unresolved).Do(task.ActionContinue, t.ID, "to have them resolved")
	case len(unsettled) > 0:
		return task.Refuse(task.RefusedConflict, "a sync found conflicts that markers cannot show, and these are unchanged "+
			"since: %s", text.Some(unsettled)).At(unsettled).Do(task.ActionContinue, t.ID, "to have them resolved").
			Give("keep_task_side", "", "to drop the target's change")
	case len(findings.DirtyRepos) > 0:
		return task.Refuse(task.RefusedSubmodule, "%s has work in a nested repository, or uncommitted work in a "+
			"submodule, which a merge would leave behind: %s", label, text.Some(findings.DirtyRepos)).
			At(findings.DirtyRepos).Give("paths", "", "to land the rest")
	}
	return nil
}
