package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

const tasksPerPage = 100

// A group is some tasks that need the same from the user.
type group struct {
	Key, Title string
	// Count is of all that match the search, and Rows has those on this page.
	Count int
	Rows  []row
}

// newGroups returns a group for each need.
func newGroups() []group {
	return []group{
		task.NeedsAnswer: {Key: "asking", Title: "Needs an answer"}, task.NeedsReview: {Key: "review", Title: "To review"},
		task.NeedsLook: {Key: "troubled", Title: "Failed or stuck"}, task.NeedsTime: {Key: "running", Title: "Running"},
		task.NeedsNothing: {Key: "done", Title: "Done"},
	}
}

type fleetView struct {
	Search, Show, Agent string
	Agents              []string
	Groups              []group
	// All counts the tasks, Matching those that the search and the agent leave, and Shown those on this page.
	All, Matching, Shown int
	Collisions           []collision
	Warnings             []string
	Pager                pager
}

// A collision is between two tasks.
type collision struct {
	First  task.Summary
	Second task.Clash
}

func (s *Server) fleetPage(r *http.Request, fleet *task.Fleet) (string, view, error) {
	query := r.URL.Query()
	v := fleetView{
		Search: query.Get("q"), Show: query.Get("show"), Agent: query.Get("agent"),
		Groups: newGroups(), All: len(fleet.Tasks), Warnings: fleet.Warnings,
	}
	var chosen []task.Overview
	for _, t := range fleet.Tasks {
		if !slices.Contains(v.Agents, t.Backend) {
			v.Agents = append(v.Agents, t.Backend)
		}
		if !words.Matches(t.Summary, v.Search) || cmp.Or(v.Agent, t.Backend) != t.Backend {
			continue
		}
		g := &v.Groups[t.Need()]
		g.Count++
		if v.Matching++; cmp.Or(v.Show, g.Key) == g.Key {
			chosen = append(chosen, t)
		}
	}
	slices.Sort(v.Agents)
	slices.SortStableFunc(chosen, func(a, b task.Overview) int { return cmp.Compare(a.Need(), b.Need()) })
	chosen, v.Pager = pageOf(s, r, chosen, tasksPerPage)
	s.monitor.Forecast(chosen)
	tasks, rows := directoryOf(fleet), []row{}
	for _, t := range chosen {
		rows = append(rows, tasks.row(t))
		g := &v.Groups[t.Need()]
		g.Rows = append(g.Rows, rows[len(rows)-1])
	}
	v.Shown, v.Collisions = len(rows), collisionsOf(rows)
	return "Tasks", view{"fleet", v}, nil
}

// collisionsOf lists each pair once, and at most a pageful.
func collisionsOf(rows []row) (pairs []collision) {
	listed := map[[2]string]bool{}
	for _, r := range rows {
		for _, other := range r.Collisions {
			if !listed[[2]string{other.TaskID, r.TaskID}] && len(pairs) < tasksPerPage {
				listed[[2]string{r.TaskID, other.TaskID}], pairs = true, append(pairs, collision{r.Summary, other})
			}
		}
	}
	return pairs
}
