package web

import (
	"net/http"
	"slices"

	"github.com/coppice/coppice/runner/task"
)

type compareView struct {
	BatchHeading
	Attempts []attempt
	// Rows has a row for each changed path, with each attempt's file or nil.
	Rows  [][]*file
	Pager pager
}

// An attempt is one column of a comparison.
type attempt struct {
	task.Report
	Total task.Total
	Diff  *task.Diff
}

func (s *Server) comparePage(r *http.Request, fleet *task.Fleet) (string, view, error) {
	name := r.URL.Query().Get("task")
	h, batch, err := s.namedBatch(r, "compare "+name)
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
		v.Attempts = append(v.Attempts, attempt{report, tasks[report.TaskID].Total, diff})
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
