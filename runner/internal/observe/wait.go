package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// Wait blocks until the tasks have ended, or one has, or the time is up.
func (o Observer) Wait(ctx context.Context, req task.WaitRequest, follow Follower) (*task.Waited, error) {
	v := &vigil{until: Deadline(req.WaitMS), follow: follow}
	var err error
	if v.records, err = o.awaited(ctx, req); err != nil {
		return nil, err
	}
	for _, r := range v.records {
		v.offsets = append(v.offsets, size(r.StreamFile))
		if req.Cancel {
			o.cancel(r)
		}
	}
	allDone := func() bool {
		return !slices.ContainsFunc(v.records, func(r *store.Record) bool { return !r.Finished() })
	}
	v.done = func() bool { return allDone() || req.Any && slices.ContainsFunc(v.records, (*store.Record).Finished) }
	if err := o.keep(ctx, v); err != nil {
		return nil, err
	}
	waited := &task.Waited{Finished: allDone(), Hint: "Some are still going: call wait_tasks again with those."}
	switch {
	case len(v.records) == 0:
		waited.Hint = cmp.Or(o.elsewhere(), "No task is running in this repository; list_tasks shows those that have ended.")
	case waited.Finished:
		waited.Hint = "For each whose review is pending, read diff_task, then call merge_task or discard_task. watch_task has a task's whole result."
	}
	// Each task gets the same room, and it shrinks until the reply fits.
	for room := 8000; ; room = room * 2 / 3 {
		waited.Tasks = []task.Report{}
		for _, r := range v.records {
			waited.Tasks = append(waited.Tasks, report(r, room))
		}
		if room == 0 || len(text.JSON(waited)) <= text.ReplyBytes {
			return waited, nil
		}
	}
}

func (o Observer) awaited(ctx context.Context, req task.WaitRequest) (records []*store.Record, err error) {
	switch {
	case req.Cancel && len(req.TaskIDs) == 0:
		return nil, errors.New("task_ids: name the tasks to cancel")
	case req.TaskIDs == nil:
		records, err = o.unfinished(ctx)
		return slices.DeleteFunc(records, o.isCaller), err
	case len(req.TaskIDs) == 0:
		return nil, errors.New("task_ids: the list is empty; leave it out to wait for every unfinished task")
	}
	for _, ref := range req.TaskIDs {
		r, err := o.Finder.Find(ctx, ref, "")
		if err != nil {
			return nil, fmt.Errorf("task_ids: %w", err)
		}
		if o.isCaller(r) && !req.Cancel {
			return nil, fmt.Errorf("task_ids: this call comes from inside %s, which cannot end while it waits", r.Label())
		}
		if !slices.ContainsFunc(records, func(other *store.Record) bool { return other.ID == r.ID }) {
			records = append(records, r)
		}
	}
	return records, nil
}

// isCaller reports whether this process runs inside r, or inside a task that r started.
func (o Observer) isCaller(r *store.Record) bool {
	line, _ := o.Store.Queue.Entries()
	caller := o.Store.Config.Parent
	for _, entry := range slices.Backward(line) {
		if entry.Task == caller && caller != r.ID {
			caller = entry.Parent
		}
	}
	return caller == r.ID && !r.Finished()
}

// elsewhere points to unfinished tasks that a look at one repository misses. A
// client that is told of none would start them again.
func (o Observer) elsewhere() string {
	line, _ := o.Store.Queue.Entries()
	if line = slices.DeleteFunc(line, func(e queue.Entry) bool { return !o.Store.Queue.Alive(e) }); len(line) == 0 {
		return ""
	}
	return fmt.Sprintf("%d unfinished tasks are not shown; list_tasks with all finds those of other repositories", len(line))
}

// report gives each long field about room characters.
func report(r *store.Record, room int) task.Report {
	report := task.Report{Summary: r.Summary()}
	report.Prompt, report.Cwd, report.Created = "", "", time.Time{}
	result := r.Turn().Result
	if result == nil {
		return report
	}
	cut := func(whole, part string) string {
		report.Clipped = report.Clipped || len(part) < len(whole)
		return part
	}
	report.Response = cut(result.Response, text.Tail(result.Response, room))
	report.Error = cut(result.Error, text.Head(result.Error, room))
	report.AuditNote = cut(result.AuditNote, text.Head(result.AuditNote, room))
	report.Warnings = text.Fit(result.Warnings, room)
	report.Clipped = report.Clipped || len(report.Warnings) < len(result.Warnings) || result.StructuredOutput != nil
	if result.FinishedReason == task.Denied && len(result.ResumeHint) <= room {
		report.ResumeHint = result.ResumeHint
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
