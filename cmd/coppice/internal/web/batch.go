package web

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// A BatchHeading is the top of a batch's pages.
type BatchHeading struct {
	BatchID string
	// Tab is "graph", "review", or "compare" with the name of a task that has attempts.
	Tab string
	// Members has the ids of its tasks, with spaces between them.
	Members string
	// Attempted names the tasks of the plan that have several attempts.
	Attempted []string
	Finished  bool
}

// readBatch returns a batch's tasks as they are now, each after those that it depends on.
func (s *Server) readBatch(ctx context.Context, ref, tab string) (BatchHeading, *task.Waited, error) {
	batch, err := s.runner.Wait(ctx, task.WaitRequest{BatchID: ref, WaitMS: new(0)}, nil)
	if err != nil {
		return BatchHeading{}, nil, err
	}
	h := BatchHeading{BatchID: batch.BatchID, Tab: tab, Finished: batch.Finished}
	var ids []string
	for _, t := range batch.Tasks {
		if ids = append(ids, t.TaskID); t.Attempt != nil && !slices.Contains(h.Attempted, t.AttemptOf) {
			h.Attempted = append(h.Attempted, t.AttemptOf)
		}
	}
	h.Members = strings.Join(ids, " ")
	return h, batch, nil
}

type batchView struct {
	BatchHeading
	Graph      graph
	Rows       []row
	Collisions []collision
	Total      task.Total
	Warnings   []string
}

func (s *Server) batchPage(r *http.Request, fleet *task.Fleet) (string, view, error) {
	h, batch, err := s.readBatch(r.Context(), r.PathValue("id"), "graph")
	if err != nil {
		return "", view{}, err
	}
	v, tasks := batchView{BatchHeading: h, Warnings: batch.Warnings}, directoryOf(fleet)
	var members []task.Overview
	for _, report := range batch.Tasks {
		if t := tasks[report.TaskID]; t != nil {
			members, v.Rows = append(members, *t), append(v.Rows, tasks.row(*t))
			v.Total.Add(t.Total)
		}
	}
	s.monitor.Forecast(members)
	v.Graph, v.Collisions = layOut(v.Rows), collisionsOf(v.Rows)
	return h.BatchID, view{"batch", v}, nil
}

type compareView struct {
	BatchHeading
	Attempts []attempt
	// Rows has a row for each changed path, with each attempt's file or nil.
	Rows [][]*file
	// Revisions stands for all the work on the page.
	Revisions string
	Pager     pager
}

// An attempt is one column of a comparison.
type attempt struct {
	task.Report
	Total task.Total
	Diff  *task.Diff
}

func (s *Server) comparePage(r *http.Request, fleet *task.Fleet) (string, view, error) {
	name := r.URL.Query().Get("task")
	h, batch, err := s.readBatch(r.Context(), r.PathValue("id"), "compare "+name)
	if err != nil {
		return "", view{}, err
	}
	if !slices.Contains(h.Attempted, name) {
		return "", view{}, task.Refuse(task.RefusedNotFound, "%s has no attempts at %q", h.BatchID, name).
			Do(task.ActionWait, h.BatchID, "")
	}
	v, tasks := compareView{BatchHeading: h}, directoryOf(fleet)
	var paths []task.Path
	for _, report := range batch.Tasks {
		if report.Attempt == nil || report.AttemptOf != name || tasks[report.TaskID] == nil {
			continue
		}
		diff, err := s.runner.Diff(r.Context(), task.DiffRequest{TaskID: report.TaskID, StatOnly: true, Compact: true})
		if err != nil {
			return "", view{}, err
		}
		v.Attempts, v.Revisions = append(v.Attempts, attempt{report, tasks[report.TaskID].Total, diff}), v.Revisions+diff.Revision
		for _, c := range diff.Changes {
			paths = append(paths, c.Path)
		}
	}
	slices.Sort(paths)
	paths, v.Pager = pageOf(s, r, slices.Compact(paths), filesPerPage/4)
	for _, path := range paths {
		files := make([]*file, len(v.Attempts))
		for i, a := range v.Attempts {
			if at := slices.IndexFunc(a.Diff.Changes, func(c task.Change) bool { return c.Path == path }); at >= 0 {
				files[i] = new(s.fileOf(a.TaskID, a.Diff, a.Diff.Changes[at], a.TaskID))
			}
		}
		v.Rows = append(v.Rows, files)
	}
	return "Attempts at " + name, view{"compare", v}, nil
}
