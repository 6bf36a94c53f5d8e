package watch

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/supervisor"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
)

// maxPage is the most entries on one page.
const maxPage = 200

// List returns one page of tasks, by their latest turn, newest first.
func (w Watcher) List(ctx context.Context, req task.ListRequest) (list *task.List, err error) {
	projects, err := w.Finder.ProjectsIn(ctx, req.Scope)
	if err != nil {
		return nil, err
	}
	from, err := strconv.ParseInt(cmp.Or(req.Cursor, strconv.Itoa(math.MaxInt)), 10, 64)
	if err != nil {
		return nil, task.Invalid("cursor", "%q is not a next_cursor of a list", req.Cursor)
	}
	newest, err := w.Store.List(projects...)
	if err != nil {
		return nil, err
	}
	list = &task.List{Tasks: []task.Summary{}, Warnings: []string{}}
	limit := *cmp.Or(req.Limit, new(20))
	for listed := range newest {
		if listed.Order > from {
			continue
		}
		r, err := supervisor.Current(ctx, w.Store, listed.ID)
		if errors.Is(err, store.ErrNotFound) || err == nil && !w.matches(r, req) {
			continue
		}
		cursor := strconv.FormatInt(listed.Order, 10)
		if len(list.Tasks)+len(list.Warnings) > 0 {
			list.Breaks = append(list.Breaks,
				task.PageBreak{Tasks: len(list.Tasks), Warnings: len(list.Warnings), Cursor: cursor})
		}
		if len(list.Breaks) == maxPage || limit > 0 && len(list.Tasks) == limit {
			list.NextCursor = cursor
			break
		}
		if err != nil {
			list.Warnings = append(list.Warnings, err.Error())
		} else {
			list.Tasks = append(list.Tasks, w.summarize(ctx, r))
		}
	}
	if len(list.Tasks) == 0 && req.Cursor == "" && !req.All {
		list.Elsewhere = w.countUnfinished()
	}
	return list, ctx.Err()
}

func (w Watcher) matches(r *state.Task, req task.ListRequest) bool {
	return (req.Status == "" || req.Status == r.Turn().Status()) &&
		(req.Review == "" || req.Review == r.Review()) && w.Store.Config.Permits(r.Cwd)
}

// summarize counts a running turn's tokens so far, and adds the task's job.
func (w Watcher) summarize(ctx context.Context, r *state.Task) task.Summary {
	var job *task.Job
	records := []*state.Task{r}
	if js, err := w.findJobs(ctx, nil, records); err == nil {
		job = js.summarize(records[0])
	}
	if job != nil {
		job.Merge, job.Published = nil, nil
	}
	summary := records[0].Summary()
	summary.Job = job
	if summary.Status == task.Running {
		progress := transcript.ReadProgress(w.Store.Transcript(r).Progress)
		if len(progress.Since(r.Turn().Offset)) > 0 {
			summary.TotalTokens = progress.Tokens
		}
	}
	return summary
}
