package web

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// An outcome is how an action ended. With no Title, the page shows that by itself.
type outcome struct {
	Title   string
	Refused bool
	Cause   string
	Paths   []task.Path
	Checks  []task.Verify
	Notes   []string
	// PullRequest is its address.
	PullRequest string
	Warnings    []string
	Steps       []step
	// Go is the page to go to. Revision is what the action made of the work on screen, which the page may now show.
	Go, Revision string
}

// A step is a way past a refusal: a link, a form, or with no Label only advice.
type step struct {
	Label, Purpose string
	Link           string
	// Action is where its form goes, with the hidden Fields. It asks for Input, and has the user Confirm, if those are set.
	Action  string
	Fields  url.Values
	Input   *input
	Confirm string
	// Repeats says that it is the refused call again.
	Repeats     bool
	Recommended bool
}

type input struct {
	Name, Label, Value string
	Lines              bool
}

var refusalTitles = map[task.Code]string{
	task.RefusedConflict: "It conflicts", task.RefusedDirtyOverlap: "Your uncommitted edits are in the way",
	task.RefusedScope: "It left its scope", task.RefusedUnsafeFile: "It has unsafe files",
	task.RefusedVerifyFailed: "A check failed", task.RefusedHookFailed: "A hook stopped it",
	task.RefusedStaleRevision: "The work has changed", task.RefusedNotFound: "Not found",
	task.RefusedRejected: "The push was rejected",
}

// refusal words an error, with its next steps. Without the call that was refused, none of them can repeat it.
func (s *Server) refusal(err error, c *call) outcome {
	p := task.AsProblem(err)
	o := outcome{Refused: true, Title: cmp.Or(refusalTitles[p.Code], "That did not work"), Cause: p.Cause}
	if slices.ContainsFunc(p.Paths, func(path task.Path) bool { return !strings.Contains(p.Cause, string(path)) }) {
		o.Paths = p.Paths
	}
	if p.Argument != "" && p.Argument != "task_id" && p.Argument != "continue_task" {
		o.Cause = labelOf(p.Argument) + ": " + o.Cause
	}
	for _, next := range p.Next {
		st := step{}
		switch {
		case next.Action != "":
			if st = s.actionStep(next); next.Action == task.ActionSync && p.Code != task.RefusedConflict {
				st.Input.Value = "Your work did not land: " + p.Cause + ". Mend that."
			}
		case next.Argument != "" && c != nil:
			st = repeatStep(*c, next, p.Paths)
		case next.Argument != "":
			continue
		}
		st.Purpose = next.Purpose
		o.Steps = append(o.Steps, st)
	}
	return o
}

// withWayBack adds a next step to a copy of the problem, which others may share.
func withWayBack(err error, action task.Action, id string) error {
	problem := *task.AsProblem(err)
	problem.Next = slices.Clone(problem.Next)
	return problem.Do(action, id, "")
}
