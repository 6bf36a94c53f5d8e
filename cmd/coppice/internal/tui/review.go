package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

// pressInReview obeys a key that acts on the revision on screen. If none is, it shows the diff first.
func (m *model) pressInReview(key, name string) {
	p := m.pane
	if p.diff == nil {
		m.tab, m.message = diffTab, "read the diff, then press "+key+" again"
		return
	}
	req := task.ReviseRequest{Ref: task.Ref{TaskID: p.diff.TaskID}, Revision: p.diff.Revision}
	switch key {
	case "v":
		p.patch.anchor, p.patch.inRange = p.patch.cursor, !p.patch.inRange && !m.onFiles
	case "i":
		m.askComment(name, req)
	case "X":
		if id := p.patch.current().draftID; id == "" || m.onFiles {
			m.message = "put the cursor on a draft to remove it"
		} else {
			req.RemoveComments = []string{id}
			m.revise(name, req)
		}
	case "F":
		req.Findings = true
		m.revise(name, req)
	case "S":
		m.askSend(name, req)
	case "D":
		m.askDrop(name, req)
	case "U":
		req.Sync = true
		text := "Merge " + cmp.Or(p.diff.Target, "its target") + " into the work of " + name + ", with no agent?"
		m.question = &question{text, func() { m.revise(name, req) }}
	}
}

// onWholeFile reports whether a key is about the file, and not some of its lines.
func (m *model) onWholeFile() bool {
	patch := &m.pane.patch
	return len(m.pane.patches) > 0 && (m.onFiles || !patch.inRange && patch.current().kind == titleLine)
}

// selectedPlace returns the range, the line, or from its header the hunk. Lines are on the old side if some of them
// were removed and none added.
func (p *pane) selectedPlace() task.Place {
	first, last := p.patch.selection()
	lines := p.patch.lines[first : last+1]
	if len(lines) == 1 && lines[0].kind == hunkLine {
		lines = p.patch.currentHunk()
	}
	has := func(kind lineKind) bool {
		return slices.ContainsFunc(lines, func(line diffLine) bool { return line.kind == kind })
	}
	place := task.Place{Side: task.NewSide}
	if has(removedLine) && !has(addedLine) {
		place.Side = task.OldSide
	}
	if place.Line, place.EndLine = span(lines, place.Side); place.EndLine == place.Line {
		place.EndLine = 0
	}
	place.Path = pathOn(p.file(), place.Side)
	return place
}

func (m *model) askComment(name string, req task.ReviseRequest) {
	place := task.Place{Path: m.pane.file().Path}
	if !m.onWholeFile() {
		place = m.pane.selectedPlace()
	}
	switch {
	case place.Line == 0 && !m.onWholeFile():
		m.message = "put the cursor on a line, or on the file's title, to comment"
		return
	case place.Side == task.OldSide && m.pane.diff.Since != "":
		m.message = "a removed line takes a comment only in the whole diff; L shows it"
		return
	}
	comment := task.NewComment{
		Path: argument(m.pane.file().Path), Side: place.Side, Line: place.Line, EndLine: place.EndLine,
	}
	m.askWithDraft("Comment on "+shortPlace(place), func(text string) {
		if m.pane.patch.inRange = false; strings.TrimSpace(text) == "" {
			m.message = "nothing was done"
			return
		}
		comment.Text = text
		req.Comments = []task.NewComment{comment}
		m.revise(name, req)
	})
}

// shortPlace leaves out the folders, so that the line numbers fit in the footer.
func shortPlace(place task.Place) string {
	place.Path = place.Path[strings.LastIndexByte(string(place.Path), '/')+1:]
	return place.String()
}

// argument writes a path as a request takes it.
func argument(path task.Path) string {
	text, _ := path.MarshalText() // it cannot fail
	return string(text)
}

func (m *model) askSend(name string, req task.ReviseRequest) {
	drafts := len(m.pane.diff.Comments)
	if drafts == 0 {
		m.message = "there is no draft to send; i adds one"
		return
	}
	req.Send, req.Background = true, true
	text := "Send " + words.Plural(drafts, "draft") + " to the agent of " + name + "?"
	m.question = &question{text, func() { m.revise(name, req) }}
}

func (m *model) askDrop(name string, req task.ReviseRequest) {
	path, hunk := m.pane.file().Path, m.pane.patch.currentHunk()
	var text string
	switch {
	case m.pane.diff.Since != "":
		m.message = "a drop needs the whole diff; L shows it"
		return
	case m.onWholeFile():
		req.Drop, text = []string{argument(path)}, "Drop the whole change to "+path.String()+"?"
	case len(hunk) == 0:
		m.message = "put the cursor in a hunk, or on the file's title, to drop it"
		return
	default:
		place := task.Place{Path: path}
		if place.Line, place.EndLine = span(hunk, task.NewSide); place.Line == 0 { // the file is deleted or emptied
			place.Line, place.EndLine = span(hunk, task.OldSide)
		}
		req.Drop, text = []string{fmt.Sprint(argument(path), ":", place.Line)}, "Drop the hunk at "+shortPlace(place)+"?"
	}
	m.question = &question{text, func() { m.revise(name, req) }}
}
