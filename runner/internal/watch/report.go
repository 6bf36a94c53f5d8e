package watch

import (
	"time"

	"github.com/coppice/coppice/runner/internal/batch"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// fill gives each task the same room, which shrinks until the reply fits.
func fill(waited *task.Waited, records batch.Members) *task.Waited {
	waited.Warnings = text.List(waited.Warnings)
	for room := 8000; ; room = room * 2 / 3 {
		waited.Tasks = []task.Report{}
		for _, r := range records {
			report := report(r, room)
			if waited.BatchID != "" {
				report.BatchID, report.Attempt = "", records.Compare(r)
			}
			if room == 0 {
				dropRepeats(&report)
			}
			waited.Tasks = append(waited.Tasks, report)
		}
		if room == 0 || len(text.JSON(waited)) <= text.ReplyBytes {
			return waited
		}
	}
}

// dropRepeats leaves out what the other fields imply.
func dropRepeats(r *task.Report) {
	if r.Attention == task.AttentionCompleted || r.Attention == task.AttentionFailed {
		r.Attention = ""
	}
	r.ScopeViolations = nil
	if r.FinishedReason == task.Completed {
		r.FinishedReason = ""
	}
	if r.Attempt != nil && r.Name != "" {
		r.AttemptOf = ""
	}
}

// report gives each long field about room characters.
func report(r *state.Task, room int) task.Report {
	report := task.Report{Summary: r.Summary()}
	report.Prompt, report.Cwd, report.Created = "", "", time.Time{}
	result := r.Turn().Result
	report.AttentionNote = text.Head(report.AttentionNote, max(room, 60))
	if result == nil {
		return report
	}
	cut := func(whole, part string) string {
		report.Clipped = report.Clipped || len(part) < len(whole)
		return part
	}
	report.Response = cut(result.Response, text.Tail(result.Response, room))
	report.Error = cut(result.Error, text.Head(result.Error, max(3*room, 60)))
	report.AuditNote = cut(result.AuditNote, text.Head(result.AuditNote, room))
	report.Warnings = text.Fit(result.Warnings, room)
	report.Clipped = report.Clipped || len(report.Warnings) < len(result.Warnings) || result.StructuredOutput != nil || result.Plan != nil || len(result.Findings) > 0
	report.Verdict = result.Verdict
	report.DeniedActions, report.DeniedActionsCount = text.Fit(result.DeniedActions, room), len(result.DeniedActions)
	report.Clipped = report.Clipped || len(report.DeniedActions) < report.DeniedActionsCount
	if result.FinishedReason == task.Denied && len(result.ResumeHint) <= room {
		report.Resume, report.ResumeHint = result.Resume, result.ResumeHint
	}
	if result.OutsideChanges != nil {
		o := *result.OutsideChanges
		o.Files, o.Refs, o.Config = text.Fit(o.Files, room), text.Fit(o.Refs, room), text.Fit(o.Config, room)
		report.OutsideChanges = &o
	}
	if a := result.Audit; a != nil {
		report.FilesTouched, report.ScopeViolations = fitPaths(a.FilesTouched, room), fitPaths(a.ScopeViolations, room)
		report.Clipped = report.Clipped || len(report.FilesTouched) < a.FilesTouchedCount
	}
	return report
}

// fitPaths leaves a list out where none of it fits, since [] would say "none".
func fitPaths(paths []task.Path, room int) []task.Path {
	if fit := text.Fit(paths, room); len(fit) > 0 || len(paths) == 0 {
		return fit
	}
	return nil
}
