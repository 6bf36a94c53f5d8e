package watch

import (
	"slices"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func describeAll(records []*state.Task, warnings []string) *task.Waited {
	waited := &task.Waited{Finished: allEnded(records), Tasks: []task.Report{}, Warnings: text.List(warnings)}
	for _, r := range records {
		waited.Tasks = append(waited.Tasks, report(r))
	}
	return waited
}

func report(r *state.Task) task.Report {
	result := r.Turn().Result
	if result == nil {
		return task.Report{Summary: r.Summary()}
	}
	report := task.Report{
		Summary: r.Summary(), Response: result.Response, Error: result.Error, Verdict: result.Verdict,
		AuditNote: result.AuditNote, Warnings: result.Warnings, OutsideChanges: result.OutsideChanges,
		DeniedActions: result.DeniedActions, DeniedActionsCount: len(result.DeniedActions),
		Clipped: result.StructuredOutput != nil || result.Plan != nil || len(result.Findings) > 0,
	}
	if result.FinishedReason == task.Denied {
		report.Resume, report.ResumeHint = result.Resume, result.ResumeHint
	}
	if a := result.Audit; a != nil {
		report.FilesTouched, report.ScopeViolations = a.FilesTouched, a.ScopeViolations
		report.Clipped = report.Clipped || len(a.FilesTouched) < a.FilesTouchedCount
	}
	return report
}

func describeBatch(members batch.Members, notes ...string) *task.Waited {
	waited := describeAll(members, append(members.Gaps(), notes...))
	waited.BatchID = members[0].Batch.ID
	for i, r := range members {
		waited.Tasks[i].Attempt = members.Compare(r)
	}
	for _, r := range members.MergeOrder() {
		waited.MergeOrder = append(waited.MergeOrder, r.ID)
		waited.BatchFailed = waited.BatchFailed || waited.Finished && !batch.Succeeded(r)
	}
	if !waited.Finished {
		waited.Warnings = append(waited.Warnings, startWarnings(members)...)
	}
	return waited
}

// startWarnings returns, once each, the warnings from when the tasks were submitted.
func startWarnings(members batch.Members) (all []string) {
	for _, r := range members {
		all = append(all, r.Turns[0].Warnings...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Planned describes a batch that a dry run would have started.
func Planned(members batch.Members) *task.Waited {
	waited := describeAll(members, startWarnings(members))
	waited.DryRun = true
	for i := range waited.Tasks {
		waited.Tasks[i].TaskID, waited.Tasks[i].BatchID = "", ""
	}
	return waited
}
