package tui

import (
	"fmt"
	"io"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/cmd/coppice/internal/patch"
	"github.com/coppice/coppice/runner/task"
)

type lineKind int

const (
	noteLine lineKind = iota
	titleLine
	hunkLine
	contextLine
	addedLine
	removedLine
	draftLine
)

// A diffLine is something that the cursor can be on. It may take several rows of the screen.
type diffLine struct {
	kind lineKind
	// text is safe for a terminal, and has no colour yet.
	text  string
	style paint.Style
	// oldNumber and newNumber count from 1. On a side that lacks the line, they are those of the next line there.
	oldNumber, newNumber int
	// hunk counts from 1, and is 0 outside any hunk.
	hunk    int
	draftID string
}

func note(style paint.Style, format string, args ...any) diffLine {
	return diffLine{text: oneLine(fmt.Sprintf(format, args...)), style: style}
}

// number returns the line's number on one side, or 0 if it is not a line of that side.
func (l diffLine) number(side task.Side) int {
	switch {
	case side == task.OldSide && (l.kind == contextLine || l.kind == removedLine):
		return l.oldNumber
	case side == task.NewSide && (l.kind == contextLine || l.kind == addedLine):
		return l.newNumber
	}
	return 0
}

// span returns the first and last numbers that some lines have on one side, or zeros.
func span(lines []diffLine, side task.Side) (first, last int) {
	for _, line := range lines {
		if number := line.number(side); number > 0 {
			if last = number; first == 0 {
				first = number
			}
		}
	}
	return first, last
}

// readPatch returns a file's first hunks, under a title in place of git's headers.
func readPatch(change task.Change, whole *io.SectionReader) []diffLine {
	const shownBytes = 500_000
	lines := []diffLine{{kind: titleLine, text: describeChange(change), style: paint.Bold}}
	hunks, complete := parseHunks(io.NewSectionReader(whole, 0, min(whole.Size(), shownBytes)))
	lines = append(lines, hunks...)
	if unseen := whole.Size() - shownBytes; unseen > 0 && complete {
		cut := note(paint.Yellow, "the last %d bytes are not shown; coppice diff has them", unseen)
		return append(append([]diffLine{cut}, lines...), cut)
	}
	return lines
}

// parseHunks numbers the lines of one file's patch. At binary data or an error, it stops with a note.
func parseHunks(shown *io.SectionReader) (lines []diffLine, complete bool) {
	kinds := map[patch.Kind]lineKind{
		patch.Hunk: hunkLine, patch.Context: contextLine, patch.Added: addedLine, patch.Removed: removedLine,
	}
	hunk := 0
	for l, err := range patch.Lines(shown, patch.Start(), int(shown.Size())) {
		switch {
		case err != nil:
			return append(lines, note(paint.Red, "%v", err)), false
		case l.Kind == patch.Binary:
			return append(lines, note(paint.Plain, "binary, or not UTF-8")), false
		case l.Kind == patch.Hunk:
			hunk++
		}
		line := diffLine{kind: kinds[l.Kind], oldNumber: l.Old, newNumber: l.New, hunk: hunk}
		line.text, line.style = paint.HunkLine(l.Text)
		lines = append(lines, line)
	}
	return lines, true
}
