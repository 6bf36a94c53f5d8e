package task

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Asks says what an agent that makes such a request does.
func (k RequestKind) Asks() string {
	switch k {
	case RequestCommand:
		return "asks to run"
	case RequestEdit:
		return "asks to edit"
	case RequestRead:
		return "asks to read"
	case RequestQuestion:
		return "asks"
	default:
		return "asks for"
	}
}

// Remarks returns what a person must know besides the target before answering, each on one line.
func (r AgentRequest) Remarks() (lines []string) {
	oneLine := func(text string) string { return strings.ReplaceAll(Verbatim(text), "\n", "↵") }
	if r.Note != "" {
		lines = append(lines, "Note: "+oneLine(r.Note))
	}
	if len(r.AlwaysAllows) > 0 {
		lines = append(lines, "Always allows, for the rest of the task: "+oneLine(strings.Join(r.AlwaysAllows, ", ")))
	}
	return lines
}

// Verbatim returns text for a person to approve. It hides nothing, unlike Printable: whatever cannot be seen, other
// than a space, a tab or a line break, is written as an escape.
func Verbatim(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) && r != utf8.RuneError || r == '\n' || r == '\t' {
			shown.WriteRune(r)
		} else {
			fmt.Fprintf(&shown, "<U+%04X>", r)
		}
	}
	return shown.String()
}
