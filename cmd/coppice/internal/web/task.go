package web

import (
	"math"
	"net/http"
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A Heading is the top of a task's pages.
type Heading struct {
	task.Overview
	// Tab is "transcript" or "review".
	Tab string
}

type taskView struct {
	Heading
	History *task.History
	// Result is nil while a turn is under way.
	Result *task.Result
	// Resume carries on from a turn that did not finish its work.
	Resume   *step
	Backends []string
}

// An asking is a request, with the task whose agent made it.
type asking struct {
	TaskID string
	task.AgentRequest
}

func (v taskView) Asking(r task.AgentRequest) asking { return asking{v.TaskID, r} }

func (s *Server) namedTask(r *http.Request) (task.Overview, error) {
	t, err := s.monitor.Task(r.Context(), r.PathValue("id"))
	if err != nil {
		return t, withWayBack(err, task.ActionList, "")
	}
	return t, byID(r, t.TaskID)
}

func (s *Server) taskPage(r *http.Request, _ *task.Fleet) (string, view, error) {
	t, err := s.namedTask(r)
	if err != nil {
		return "", view{}, err
	}
	v := taskView{Heading: Heading{t, "transcript"}, Backends: s.runner.Backends()}
	if v.History, err = s.runner.History(r.Context(), task.HistoryRequest{TaskID: t.TaskID}); err != nil {
		return "", view{}, err
	}
	watched, err := s.runner.Watch(r.Context(), task.WatchRequest{TaskID: t.TaskID, Brief: true}, nil)
	if err != nil {
		return "", view{}, err
	}
	if v.Result = watched.Result; v.Result != nil && v.Result.Failed() && t.Review != task.Discarded {
		v.Resume = s.resumeStep(v.Result.Resume)
	}
	return nameOf(t.Summary), view{"task", v}, nil
}

type transcriptView struct {
	TaskID string
	*task.TranscriptPage
}

// transcriptPart is the page that the request names, or else the last page, after a place for each of the others.
func (s *Server) transcriptPart(r *http.Request) (view, error) {
	name, wanted := "transcript", math.MaxInt
	if n := number(r, "page"); n > 0 {
		name, wanted = "entries", n-1
	}
	page, err := s.runner.Transcript(r.Context(), r.PathValue("id"), wanted)
	return view{name, transcriptView{r.PathValue("id"), page}}, err
}

// shownPrompt leaves out the wording around the comments that a prompt sends, and the end of a very long one.
func shownPrompt(prompt string, comments []task.Comment) string {
	const longest = 20_000
	if len(comments) > 0 {
		prompt, _, _ = strings.Cut(prompt, task.BeforeComments)
	}
	if len(prompt) > longest {
		prompt = text.Head(prompt, longest) + "… (coppice show --json has the rest)"
	}
	return strings.TrimSpace(prompt)
}
