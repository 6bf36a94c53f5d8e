package web

import (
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
	// Finished says that all their turns have ended.
	Finished bool
}

// namedBatch returns a batch's tasks as they are now, each after those that it depends on.
func (s *Server) namedBatch(r *http.Request, tab string) (BatchHeading, *task.Waited, error) {
	batch, err := s.runner.Wait(r.Context(), task.WaitRequest{BatchID: r.PathValue("id"), WaitMS: new(0)}, nil)
	if err != nil {
		return BatchHeading{}, nil, withWayBack(err, task.ActionList, "")
	}
	h := BatchHeading{BatchID: batch.BatchID, Tab: tab, Finished: true}
	var ids []string
	for _, t := range batch.Tasks {
		h.Finished = h.Finished && t.Status.Finished()
		if ids = append(ids, t.TaskID); t.Attempt != nil && !slices.Contains(h.Attempted, t.AttemptOf) {
			h.Attempted = append(h.Attempted, t.AttemptOf)
		}
	}
	h.Members = strings.Join(ids, " ")
	return h, batch, byID(r, h.BatchID)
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
	h, batch, err := s.namedBatch(r, "graph")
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
