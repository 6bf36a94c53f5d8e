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

// Patch makes a patch safe for a terminal, and colours it as git does.
func Patch(patch string) string {
	var out strings.Builder
	inHunk := false
	for line := range strings.Lines(patch) {
		// Each line is cleaned alone, so that no file can forge a line of the patch.
		line = strings.ReplaceAll(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\r", "^M"), "\x1b", "^[")
		inHunk = strings.HasPrefix(line, "@@") || inHunk && !strings.HasPrefix(line, "diff ")
		style := Bold
		if inHunk {
			style = map[string]Style{"+": Green, "-": Red, "@": Cyan}[line[:min(1, len(line))]]
		}
		out.WriteString(style.On(task.Printable(line)) + "\n")
	}
	return out.String()
}
