package tui

import (
	"cmp"
	"slices"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

// withDrafts puts each draft of a file under its last line. Those that have no line here go above the patch, as do
// those on files that the diff lacks.
func withDrafts(diff *task.Diff, file task.Change, patch []diffLine) (lines []diffLine) {
	under := map[int][]diffLine{}
	for _, c := range diff.Comments {
		if !isOn(c, file) {
			if !slices.ContainsFunc(diff.Changes, func(other task.Change) bool { return isOn(c, other) }) {
				lines = append(lines, showDraft(c, diffLine{}))
			}
		} else if i := lastLineOf(c, patch, diff.Since != ""); i >= 0 {
			c.Quote = ""
			under[i] = append(under[i], showDraft(c, patch[i]))
		} else {
			lines = append(lines, showDraft(c, diffLine{}))
		}
	}
	for i, line := range patch {
		lines = append(append(lines, line), under[i]...)
	}
	return lines
}

func isOn(c task.Comment, file task.Change) bool { return c.Path == pathOn(file, c.Side) }

func countDrafts(diff *task.Diff, file task.Change) (count int) {
	for _, c := range diff.Comments {
		if isOn(c, file) {
			count++
		}
	}
	return count
}

// pathOn returns the name that a file has on one side.
func pathOn(file task.Change, side task.Side) task.Path {
	if side == task.OldSide {
		return cmp.Or(file.OldPath, file.Path)
	}
	return file.Path
}

// lastLineOf returns the index of the line that a draft goes under, or -1. A diff since a revision has another old
// side than the one that drafts are on.
func lastLineOf(c task.Comment, patch []diffLine, since bool) int {
	if c.Outdated || since && c.Side == task.OldSide && c.Line > 0 {
		return -1
	}
	return slices.IndexFunc(patch, func(line diffLine) bool {
		if c.Line == 0 {
			return line.kind == titleLine
		}
		return line.number(c.Side) == max(c.Line, c.EndLine)
	})
}

// showDraft returns a draft as a line that has the position of the one above it.
func showDraft(c task.Comment, above diffLine) diffLine {
	line := above
	line.kind, line.draftID, line.text, line.style = draftLine, c.ID, task.Printable(words.Comment(c)), paint.Yellow
	return line
}
