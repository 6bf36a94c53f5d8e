package mcp

import (
	"slices"
	"time"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// Present turns one of the runner's replies, or an error, into the tool's result: it words the
// problems and hints, and clips what is too long. It leaves its argument as it is, and a diff whole.
func Present(reply any) any {
	switch reply := reply.(type) {
	case error:
		return refusedCall{wordProblem(reply)}
	case *task.Handle:
		handle := *reply
		handle.Note, handle.Outstanding = handleHint(handle), clipOutstanding(handle.Outstanding, outstandingRoom)
		return &handle
	case *task.Result:
		return presentResult(*reply)
	case *task.Watch:
		return presentWatch(*reply)
	case *task.Waited:
		return presentWaited(*reply)
	case *task.Health:
		return reply.Worded(wordStep)
	case *task.List:
		return presentList(*reply)
	case *task.Merge:
		return presentMerge(wordMerge(reply))
	case *task.Revised:
		revised := *reply
		if reply.Problem != nil {
			revised.Error = wordProblem(reply.Problem)
		}
		revised.Paths, revised.Dropped = fitPaths(reply.Paths, 3000), text.Fit(reply.Dropped, 3000)
		revised.Comments = fitComments(reply.Comments, 10_000)
		return &revised
	case *task.Published:
		return presentPublished(*reply)
	case *task.Discard:
		if reply.Problem != nil {
			refused := *reply
			refused.Error = wordProblem(reply.Problem)
			return &refused
		}
	}
	return reply
}

// A refusedCall is the result of a call that was turned down.
type refusedCall struct {
	Error string `json:"error"`
}

func (refusedCall) Failed() bool { return true }

func presentResult(r task.Result) *task.Result {
	r.ResumeHint, r.Resume = wordResume(r.Resume, r.ResumeHint), nil
	r.Outstanding = clipOutstanding(r.Outstanding, outstandingRoom)
	return &r
}

const outstandingRoom = 4000

// clipOutstanding keeps the messages that fit, and the requests. A request is never cut, since half a command
// could be allowed for the whole, and the first is always there.
func clipOutstanding(o task.Outstanding, room int) task.Outstanding {
	o.Messages = text.Fit(o.Messages, room)
	o.Requests = first(o.Requests, max(1, len(text.Fit(o.Requests, room))))
	return o
}

func presentWatch(w task.Watch) *task.Watch {
	if w.Result != nil {
		w.Result = presentResult(*w.Result)
	}
	w.Hint, w.Outstanding = w.Hint+watchHint(w), clipOutstanding(w.Outstanding, outstandingRoom)
	w.Job = clipJob(w.Job, outstandingRoom)
	return &w
}

// clipJob words a job's problems, and gives each long field about room characters.
func clipJob(whole *task.Job, room int) *task.Job {
	if whole == nil {
		return nil
	}
	job := *whole
	if job.Problem != nil {
		job.Error = text.Head(wordProblem(job.Problem), max(room, 300))
	}
	job.Output = text.Tail(job.Output, room)
	if job.Published != nil {
		p := presentPublished(*job.Published)
		p.Error, p.Warnings = text.Head(p.Error, max(room, 300)), text.Fit(p.Warnings, room)
		p.Paths, p.Checks, p.RemoteChecks = text.Fit(p.Paths, room), text.Fit(p.Checks, room), text.Fit(p.RemoteChecks, room)
		job.Published = p
	}
	if job.Merge != nil {
		m := wordMerge(job.Merge)
		m.Error, m.Warnings = text.Head(m.Error, max(room, 300)), text.Fit(m.Warnings, room)
		m.Paths, m.Checks = text.Fit(m.Paths, room), text.Fit(m.Checks, room)
		if m.Verify != nil {
			m.Verify = new(clipCheck(*m.Verify, 200, room))
		}
		for i := range m.Tasks {
			t := &m.Tasks[i]
			t.Error, t.Note = text.Head(t.Error, max(room, 60)), text.Head(t.Note, room)
			t.Warnings = text.Fit(t.Warnings, room)
		}
		job.Merge = m
	}
	return &job
}

// presentWaited gives each task the same room, which shrinks until the reply fits.
func presentWaited(w task.Waited) *task.Waited {
	w.Hint = waitedHint(w)
	reports, warnings := w.Tasks, w.Warnings
	for room := 8000; ; room = room * 2 / 3 {
		w.Tasks, w.Warnings = make([]task.Report, len(reports)), text.Fit(warnings, max(room, 1500))
		for i, report := range reports {
			w.Tasks[i] = clipReport(report, room)
			if w.BatchID != "" {
				w.Tasks[i].BatchID = ""
			}
		}
		if room == 0 || spare(w) >= 0 {
			return &w
		}
	}
}

// clipReport gives each long field about room characters.
func clipReport(whole task.Report, room int) task.Report {
	r := whole
	r.Prompt, r.Cwd, r.Created = "", "", time.Time{}
	r.Outstanding, r.Job = clipOutstanding(r.Outstanding, room), clipJob(r.Job, room)
	r.Response, r.AuditNote = text.Tail(r.Response, room), text.Head(r.AuditNote, room)
	r.Error, r.AttentionNote = text.Head(r.Error, max(3*room, 60)), text.Head(r.AttentionNote, max(room, 60))
	r.Warnings, r.DeniedActions = text.Fit(r.Warnings, room), text.Fit(r.DeniedActions, room)
	r.FilesTouched, r.ScopeViolations = fitPaths(r.FilesTouched, room), fitPaths(r.ScopeViolations, room)
	if r.ResumeHint = wordResume(r.Resume, r.ResumeHint); len(r.ResumeHint) > room {
		r.ResumeHint = ""
	}
	if r.OutsideChanges != nil {
		o := *r.OutsideChanges
		o.Files, o.Refs, o.Config = text.Fit(o.Files, room), text.Fit(o.Refs, room), text.Fit(o.Config, room)
		r.OutsideChanges = &o
	}
	r.Clipped = r.Clipped || r.Response != whole.Response || r.Error != whole.Error || r.AuditNote != whole.AuditNote ||
		len(r.Warnings) < len(whole.Warnings) || len(r.DeniedActions) < len(whole.DeniedActions) ||
		len(r.FilesTouched) < len(whole.FilesTouched) || len(r.Requests) < len(whole.Requests)
	if room == 0 {
		dropImplied(&r)
	}
	return r
}

// dropImplied leaves out what the other fields imply.
func dropImplied(r *task.Report) {
	if r.Attention == task.AttentionCompleted || r.Attention == task.AttentionFailed {
		r.Attention = ""
	}
	r.ScopeViolations = nil
	if r.FinishedReason == task.Completed {
		r.FinishedReason = ""
	}
	if r.Attempt != nil && r.Name != "" {
		attempt := *r.Attempt
		attempt.AttemptOf, r.Attempt = "", &attempt
	}
}

// presentList ends the page early if it does not fit. One entry is always kept.
func presentList(list task.List) *task.List {
	if list.Elsewhere > 0 {
		list.Warnings = append(slices.Clip(list.Warnings), elsewhereHint(list.Elsewhere))
	}
	list.Tasks = slices.Clone(list.Tasks)
	for i, t := range list.Tasks {
		list.Tasks[i].Outstanding = clipOutstanding(t.Outstanding, 500)
		list.Tasks[i].Job = clipJob(t.Job, 500)
	}
	for _, at := range slices.Backward(list.Breaks) {
		if spare(list) >= 0 {
			break
		}
		list.Tasks, list.Warnings, list.NextCursor = list.Tasks[:at.Tasks], list.Warnings[:at.Warnings], at.Cursor
	}
	return &list
}

// presentMerge changes m, which is a copy.
func presentMerge(m *task.Merge) *task.Merge {
	m.Paths = text.Fit(first(m.Paths, maxPaths), 8000)
	// Verify repeats one of the checks, so theirs is the output to cut.
	m.Checks = slices.Clone(m.Checks)
	for room := 2000; room > 0 && spare(m) < 0; room /= 2 {
		for i, check := range m.Checks {
			m.Checks[i] = clipCheck(check, max(room, 200), room)
		}
	}
	for room := 2000; room > 0 && len(m.Tasks) > 0 && spare(m) < 0; room /= 2 {
		m.Warnings = text.Fit(m.Warnings, room)
		for i := range m.Tasks {
			t := &m.Tasks[i]
			t.Error, t.Note, t.Warnings = text.Line(t.Error, room), text.Line(t.Note, room), text.Fit(t.Warnings, room)
			t.Verify = clipFailedCheck(t.Verify, room)
		}
	}
	return m
}

func presentPublished(p task.Published) *task.Published {
	if p.InProgress {
		p.Note = jobNote
	}
	if p.Problem != nil {
		p.Error = wordProblem(p.Problem)
	}
	p.Paths, p.RemoteChecks, p.Warnings = fitPaths(p.Paths, 2000), text.Fit(p.RemoteChecks, 3000), text.Fit(p.Warnings, 2000)
	p.Checks, p.Comments = slices.Clone(p.Checks), slices.Clone(p.Comments)
	for i, check := range p.Checks {
		p.Checks[i] = clipCheck(check, 200, 4000/len(p.Checks))
	}
	if spare(p) < 0 {
		for i, c := range p.Comments {
			p.Comments[i].Comment = briefComment(c.Comment)
		}
		p.Comments = text.Fit(p.Comments, 8000)
	}
	return &p
}

// clipFailedCheck returns a copy, since tasks may share one, or nil if there is no room for a useful part.
func clipFailedCheck(check *task.Verify, room int) *task.Verify {
	if check == nil || room < 30 {
		return nil
	}
	return new(clipCheck(*check, room, room))
}

// addWarning changes a reply.
func addWarning(reply any, warning string) {
	var warnings *[]string
	switch reply := reply.(type) {
	case *task.Handle:
		warnings = &reply.Warnings
	case *task.Result:
		warnings = &reply.Warnings
	case *task.Waited:
		warnings = &reply.Warnings
	case *task.Revised:
		warnings = &reply.Warnings
	case *task.MessageReceipt:
		warnings = &reply.Warnings
	case *task.Watch:
		reply.Hint = warning + ". "
		return
	default:
		return
	}
	*warnings = slices.Concat([]string{warning}, *warnings)
}
