package tui

import "slices"

// margin is how many rows stay in view on each side of the cursor.
func (v *patchView) margin() int { return min(2, v.height/4) }

// followCursor scrolls as little as will show the cursor's line. One that is taller than the view fills it.
func (v *patchView) followCursor() {
	if len(v.lines) > 0 {
		showsStart, showsEnd := v.starts[v.cursor]-v.margin(), v.starts[v.cursor+1]+v.margin()-v.height
		v.top = clamp(v.top, min(showsStart, showsEnd), max(showsStart, showsEnd))
		v.top = clamp(v.top, 0, len(v.rows)-v.height)
	}
}

// move obeys a key. Within a line that is taller than the view, J and K scroll by a row.
func (v *patchView) move(key string) {
	if len(v.lines) == 0 {
		return
	}
	last, bottom := len(v.lines)-1, v.top+v.height
	switch {
	case key == "J" && v.starts[v.cursor+1] > bottom:
		v.top++
	case key == "J":
		v.cursor = min(v.cursor+1, last)
	case key == "K" && v.starts[v.cursor] < v.top:
		v.top--
	case key == "K":
		v.cursor = max(v.cursor-1, 0)
	case key == "space" && bottom >= len(v.rows):
		v.cursor = last
	case key == "space":
		v.top = bottom
		v.cursor = v.lineAt(v.top + v.margin())
	case key == "b" && v.top == 0:
		v.cursor = 0
	case key == "b":
		v.cursor = v.lineAt(v.top - 1 - v.margin())
		v.top -= v.height
	case key == "}":
		v.jump(1)
	case key == "{":
		v.jump(-1)
	}
	v.followCursor()
}

// jump goes forward or back to the start of a hunk or the title, or else as far as it can.
func (v *patchView) jump(step int) {
	for i := v.cursor + step; i >= 0 && i < len(v.lines); i += step {
		if v.cursor = i; v.lines[i].kind == hunkLine || v.lines[i].kind == titleLine {
			break
		}
	}
	v.top = v.starts[v.cursor] - v.margin()
}

// current returns the line under the cursor, or an empty note.
func (v *patchView) current() diffLine {
	if len(v.lines) == 0 {
		return diffLine{}
	}
	return v.lines[v.cursor]
}

// selection returns the indexes of the range's first and last lines, or twice the cursor's.
func (v *patchView) selection() (first, last int) {
	if !v.inRange {
		return v.cursor, v.cursor
	}
	return min(v.cursor, v.anchor), max(v.cursor, v.anchor)
}

// currentHunk returns the lines of the hunk that the cursor is in.
func (v *patchView) currentHunk() []diffLine {
	hunk := v.current().hunk
	return slices.DeleteFunc(slices.Clone(v.lines), func(line diffLine) bool { return hunk == 0 || line.hunk != hunk })
}

// keepPlace puts the cursor and the range where they were in an earlier view of the same file.
func (v *patchView) keepPlace(was patchView) {
	if len(was.lines) == 0 || len(v.lines) == 0 {
		return
	}
	v.cursor, v.anchor = findAgain(was.lines, was.cursor, v.lines), findAgain(was.lines, was.anchor, v.lines)
	v.inRange = was.inRange
	v.top = v.starts[v.cursor] - (was.starts[was.cursor] - was.top)
	v.followCursor()
}

// findAgain returns the index in after of a line of before. Numbers shift when the work changes, so it goes by the
// line's text. If the lines with that text have become more or fewer, it takes the nearest by number.
func findAgain(before []diffLine, index int, after []diffLine) (found int) {
	line := before[index]
	was, now := indexesOf(line, before), indexesOf(line, after)
	if len(was) == len(now) {
		return now[slices.Index(was, index)]
	}
	distance := func(other diffLine) int {
		if line.hunk > 0 && other.hunk == 0 {
			return 1 << 30
		}
		return apart(line.oldNumber, other.oldNumber) + apart(line.newNumber, other.newNumber)
	}
	for i, other := range after {
		if d, best := distance(other), distance(after[found]); d < best || d == best && after[found].kind == hunkLine {
			found = i
		}
	}
	return found
}

func indexesOf(line diffLine, lines []diffLine) (indexes []int) {
	for i, other := range lines {
		if other.kind == line.kind && (other.text == line.text || line.kind == titleLine) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func apart(a, b int) int { return max(a-b, b-a) }
