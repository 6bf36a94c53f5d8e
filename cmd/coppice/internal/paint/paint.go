// Package paint colours text for a terminal, unless NO_COLOR is set. Of Coppice's packages
// it imports only runner/task.
package paint

import (
	"os"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// A Style is the number in a terminal's escape sequence for a colour or an emphasis.
type Style string

// The styles.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Faint   Style = "2"
	Inverse Style = "7"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Cyan    Style = "36"
)

// On returns text in the style.
func (s Style) On(text string) string {
	if s == Plain || s != Inverse && os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[m"
}

// A Patch makes a patch safe for a terminal, and colours it as git does.
type Patch struct {
	inHunk bool
	// start is the beginning of a line, too short to tell its style by.
	start string
	// midLine says that the last piece ended in a line, which has this style.
	midLine bool
	style   Style
}

// Next returns the next piece of the patch, painted.
func (p *Patch) Next(piece string) string {
	const fileStart = "diff "
	var out strings.Builder
	piece, p.start = p.start+piece, ""
	for line := range strings.Lines(piece) {
		line, ended := strings.CutSuffix(line, "\n")
		if !p.midLine {
			if !ended && len(line) < len(fileStart) {
				p.start = line
				break
			}
			p.inHunk = strings.HasPrefix(line, "@@") || p.inHunk && !strings.HasPrefix(line, fileStart)
			if p.style = Bold; p.inHunk {
				p.style = signStyles[line[:min(1, len(line))]]
			}
		}
		out.WriteString(p.style.On(clean(line)))
		if p.midLine = !ended; ended {
			out.WriteByte('\n')
		}
	}
	return out.String()
}

// HunkLine makes one line of a hunk safe for a terminal, and returns the style that git would give it.
func HunkLine(line string) (string, Style) { return clean(line), signStyles[line[:min(1, len(line))]] }

// clean takes one line at a time, so that no file can forge a line of the patch.
func clean(line string) string {
	return task.Printable(strings.ReplaceAll(strings.ReplaceAll(line, "\r", "^M"), "\x1b", "^["))
}

var signStyles = map[string]Style{"+": Green, "-": Red, "@": Cyan}
