package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/runner/task"
)

// A patchView draws one file's lines, with their numbers and a cursor.
type patchView struct {
	lines []diffLine
	// cursor is an index of lines. So is anchor, the other end of the range, while inRange.
	cursor, anchor int
	inRange        bool

	width, height int
	// rows are the lines as they are wrapped, and top is the first on screen. Line i has those from starts[i] up to
	// starts[i+1].
	rows   []string
	starts []int
	top    int
	// digits is the width of a line number.
	digits int
}

// setLines shows other lines, from their start.
func (v *patchView) setLines(lines []diffLine) {
	*v = patchView{lines: lines, width: v.width, height: v.height}
	v.wrap()
}

func (v *patchView) resize(width, height int) {
	if v.height = height; width != v.width {
		v.width = width
		v.wrap()
	}
	v.followCursor()
}

func (v *patchView) wrap() {
	largest := 10
	for _, line := range v.lines {
		largest = max(largest, line.number(task.OldSide), line.number(task.NewSide))
	}
	v.digits, v.rows, v.starts = len(strconv.Itoa(largest)), nil, []int{0}
	for _, line := range v.lines {
		v.rows = append(v.rows, wrapLine(line, v.width-len(v.gutter(line, false))-1)...)
		v.starts = append(v.starts, len(v.rows))
	}
}

// wrapLine gives each row of a draft an edge, so that its text cannot pass for a line of the patch.
func wrapLine(line diffLine, width int) []string {
	if line.kind != draftLine {
		return strings.Split(hardWrap(line.text, max(2, width)), "\n")
	}
	rows := strings.Split(wrapIndented(line.text, width-2, len("  | ")), "\n")
	for i, row := range rows {
		rows[i] = "┃ " + row
	}
	return rows
}

// gutter returns what goes between the cursor's mark and a row. Only a line's first row is numbered.
func (v *patchView) gutter(line diffLine, numbered bool) string {
	if line.hunk == 0 {
		return " "
	}
	number := func(side task.Side) string {
		if n := line.number(side); n > 0 && numbered {
			return strconv.Itoa(n)
		}
		return ""
	}
	return fmt.Sprintf(" %*s %*s ", v.digits, number(task.OldSide), v.digits, number(task.NewSide))
}

// lineAt returns the index of the line that has a row, or of the nearest.
func (v *patchView) lineAt(row int) int {
	next, _ := slices.BinarySearch(v.starts, row+1)
	return clamp(next-1, 0, len(v.lines)-1)
}

// clamp returns least if most is below it.
func clamp(n, least, most int) int { return max(least, min(n, most)) }

func (v *patchView) view() string {
	var shown []string
	first, last := v.selection()
	for row := v.top; row < min(len(v.rows), v.top+v.height); row++ {
		i := v.lineAt(row)
		gutter := v.gutter(v.lines[i], row == v.starts[i])
		switch {
		case i == v.cursor:
			gutter = paint.Inverse.On(">" + gutter)
		case first <= i && i <= last:
			gutter = paint.Inverse.On("|" + gutter)
		default:
			gutter = paint.Faint.On(" " + gutter)
		}
		shown = append(shown, gutter+v.lines[i].style.On(v.rows[row]))
	}
	return strings.Join(shown, "\n")
}
