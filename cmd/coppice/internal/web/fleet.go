package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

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

// The groups, in their order on the page. Those before runningGroup wait for the user.
const (
	askingGroup = iota
	reviewGroup
	troubledGroup
	runningGroup
	doneGroup
)

func newGroups() []group {
	return []group{
		askingGroup: {Key: "asking", Title: "Needs an answer"}, reviewGroup: {Key: "review", Title: "To review"},
		troubledGroup: {Key: "troubled", Title: "Needs a look"}, runningGroup: {Key: "running", Title: "Running"},
		doneGroup: {Key: "done", Title: "Done"},
	}
}

func groupOf(t task.Summary) int {
	switch _, tone := words.State(t); {
	case len(t.Requests) > 0:
		return askingGroup
	case t.Status == task.Running && t.Attention != "":
		return troubledGroup
	case !t.Status.Finished() || t.Job.Running():
		return runningGroup
	case tone == words.Ready:
		return reviewGroup
	case tone == words.Failed && (t.Review == task.Pending || t.Attention != ""):
		return troubledGroup
	}
	return doneGroup
}

func countWaiting(fleet *task.Fleet) (count int) {
	for _, t := range fleet.Tasks {
		if groupOf(t.Summary) < runningGroup {
			count++
		}
	}
	return count
}

// A state is where a task stands, as its label shows it.
type state struct {
	Words string
	Tone  words.Tone
}

func stateOf(t task.Summary) state {
	said, tone := words.State(t)
	if job := words.Job(t.Job); job != "" {
		said, tone = job, words.Waiting
	}
	return state{strings.ReplaceAll(said, "_", " "), tone}
}

// costOf is "" where no agent has given a cost, and ends in a plus where only some have.
func costOf(total task.Total) string {
	switch cost := total.Usage.CostUSD; {
	case cost == 0:
		return ""
	case total.CostUnknownTurns > 0:
		return fmt.Sprintf("$%.2f+", cost)
	case cost < 0.005:
		return "<$0.01"
	default:
		return fmt.Sprintf("$%.2f", cost)
	}
}

// A row is a task in a list.
type row struct {
	task.Overview
	// ID is the element's. It has the task's group, so that the page does not follow a row which moves to another.
	ID string
	// Path is that of the page which the task most needs.
	Path string
	// Collisions leaves out other attempts at the same task.
	Collisions []task.Clash
	// After names the tasks that it depends on.
	After []string
}

// A directory has a fleet's tasks by their ids.
type directory map[string]*task.Overview

func directoryOf(fleet *task.Fleet) directory {
	d := make(directory, len(fleet.Tasks))
	for i := range fleet.Tasks {
		d[fleet.Tasks[i].TaskID] = &fleet.Tasks[i]
	}
	return d
}

func (d directory) name(id string) string {
	if t := d[id]; t != nil {
		return nameOf(t.Summary)
	}
	return id
}

func (d directory) row(t task.Overview) row {
	r := row{Overview: t, ID: fmt.Sprint(t.TaskID, "-", groupOf(t.Summary)), Path: pathOf(t.TaskID)}
	if groupOf(t.Summary) == reviewGroup {
		r.Path += "/review"
	}
	if t.Forecast != nil {
		r.Collisions = d.collisions(t, t.Forecast.ConflictsWith)
	}
	for _, id := range t.DependsOn {
		r.After = append(r.After, d.name(id))
	}
	return r
}

// collisions names each other task, and leaves out the attempts at the same task, of which only one lands.
func (d directory) collisions(t task.Overview, clashes []task.Clash) (named []task.Clash) {
	for _, clash := range clashes {
		other := d[clash.TaskID]
		if other != nil && other.Review == task.Pending &&
			(t.AttemptOf == "" || other.AttemptOf != t.AttemptOf || other.BatchID != t.BatchID) {
			clash.Name = d.name(clash.TaskID)
			named = append(named, clash)
		}
	}
	return named
}

// A pager is one page of a long list. Its Number counts from 1.
type pager struct {
	Number, Pages  int
	Previous, Next string
}

// pageOf returns the items of the page that a request names.
func pageOf[Item any](s *Server, r *http.Request, items []Item, size int) ([]Item, pager) {
	p := pager{Pages: max(1, (len(items)+size-1)/size)}
	p.Number = min(max(1, number(r, "page")), p.Pages)
	address := func(page int) string {
		query := r.URL.Query()
		query.Set("page", fmt.Sprint(page))
		return s.link(r.URL.Path) + "?" + query.Encode()
	}
	if p.Number > 1 {
		p.Previous = address(p.Number - 1)
	}
	if p.Number < p.Pages {
		p.Next = address(p.Number + 1)
	}
	return items[(p.Number-1)*size : min(p.Number*size, len(items))], p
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
		if !matches(t.Summary, v.Search) || cmp.Or(v.Agent, t.Backend) != t.Backend {
			continue
		}
		g := &v.Groups[groupOf(t.Summary)]
		g.Count++
		if v.Matching++; cmp.Or(v.Show, g.Key) == g.Key {
			chosen = append(chosen, t)
		}
	}
	slices.Sort(v.Agents)
	slices.SortStableFunc(chosen, func(a, b task.Overview) int { return groupOf(a.Summary) - groupOf(b.Summary) })
	chosen, v.Pager = pageOf(s, r, chosen, tasksPerPage)
	s.monitor.Forecast(chosen)
	tasks, rows := directoryOf(fleet), []row{}
	for _, t := range chosen {
		rows = append(rows, tasks.row(t))
		g := &v.Groups[groupOf(t.Summary)]
		g.Rows = append(g.Rows, rows[len(rows)-1])
	}
	v.Shown, v.Collisions = len(rows), collisionsOf(rows)
	return "Tasks", view{"fleet", v}, nil
}

func matches(t task.Summary, search string) bool {
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(search)), func(word string) bool {
		about := fmt.Sprintln(t.TaskID, t.Name, stateOf(t).Words, t.Status, t.Review, t.Backend, t.BatchID, t.Prompt)
		return !strings.Contains(strings.ToLower(about), word)
	})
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
