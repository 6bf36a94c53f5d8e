package tui

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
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

// splitPatch returns each file's part of the patch, unread.
func splitPatch(diff *task.Diff) (patches []*io.SectionReader) {
	var start int64
	for _, change := range diff.Changes {
		patches, start = append(patches, io.NewSectionReader(diff.Whole, start, change.PatchSize)), start+change.PatchSize
	}
	return patches
}

// readPatch returns a file's first hunks, under a title in place of git's headers.
func readPatch(change task.Change, patch *io.SectionReader) []diffLine {
	const shownBytes = 500_000
	lines := []diffLine{{kind: titleLine, text: describeChange(change), style: paint.Bold}}
	read, err := io.ReadAll(io.NewSectionReader(patch, 0, shownBytes))
	if err != nil {
		return append(lines, note(paint.Red, "%v", err))
	}
	hunks, binary := parseHunks(string(read))
	if lines = append(lines, hunks...); binary {
		return append(lines, note(paint.Plain, "binary, or not UTF-8"))
	}
	if unseen := patch.Size() - int64(len(read)); unseen > 0 {
		cut := note(paint.Yellow, "the last %d bytes are not shown; coppice diff has them", unseen)
		return append(append([]diffLine{cut}, lines...), cut)
	}
	return lines
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)\S* \+(\d+)`)

// parseHunks numbers the lines of one file's patch. It stops at binary data.
func parseHunks(patch string) (lines []diffLine, binary bool) {
	var next diffLine
	inHunk := false
	for raw := range strings.Lines(patch) {
		raw = strings.TrimSuffix(raw, "\n")
		kind := contextLine
		switch {
		case hunkHeader.MatchString(raw):
			starts := hunkHeader.FindStringSubmatch(raw)
			next.oldNumber, _ = strconv.Atoi(starts[1])
			next.newNumber, _ = strconv.Atoi(starts[2])
			next.hunk++
			kind, inHunk = hunkLine, true
		case raw == "GIT binary patch":
			return lines, true
		case !inHunk, strings.HasPrefix(raw, "diff --git "): // a change of type has two headers
			inHunk = false
			continue
		case strings.HasPrefix(raw, "+"):
			kind = addedLine
		case strings.HasPrefix(raw, "-"):
			kind = removedLine
		case strings.HasPrefix(raw, `\`): // no newline at the end of the file
			kind = noteLine
		}
		line := next
		line.kind = kind
		line.text, line.style = paint.HunkLine(raw)
		lines = append(lines, line)
		if kind == contextLine || kind == removedLine {
			next.oldNumber++
		}
		if kind == contextLine || kind == addedLine {
			next.newNumber++
		}
	}
	return lines, false
}
