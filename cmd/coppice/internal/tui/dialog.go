package tui

import (
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/runner/task"
)

// A dialog takes the keys until it is answered. With answer it asks for a line of text,
// with confirm for a yes, and with neither it only shows its body.
type dialog struct {
	title, body string
	// The cursor is between text and rest.
	text, rest string
	answer     func(text string) tea.Cmd
	confirm    func() tea.Cmd
	// live makes the text the filter as it is typed.
	live bool
	// scroll counts the rows of the body that are above the screen.
	scroll int
}

func (m *model) reply(key tea.KeyPressMsg) tea.Cmd {
	d := m.dialog
	switch name := key.String(); {
	case d.confirm != nil:
		m.dialog = nil
		if strings.EqualFold(key.Text, "y") {
			return d.confirm()
		}
		m.message = "nothing was done"
	case d.answer == nil:
		if slices.Contains([]string{"esc", "enter", "q", "?", "ctrl+c"}, name) {
			m.dialog = nil
		}
		page := max(1, m.bodyHeight()-1)
		d.scroll += map[string]int{
			"j": 1, "J": 1, "down": 1, "space": page, "pgdown": page, "G": len(d.body), "end": len(d.body),
			"k": -1, "K": -1, "up": -1, "b": -page, "pgup": -page, "g": -d.scroll, "home": -d.scroll,
		}[name]
	case name == "enter":
		m.dialog = nil
		return d.answer(d.text + d.rest)
	case name == "esc", name == "ctrl+c":
		if m.dialog = nil; d.live {
			m.filter = ""
		} else {
			m.draft = d.text + d.rest
		}
	default:
		d.edit(name)
		m.typed(key.Text)
	}
	return nil
}

// edit has the keys of a shell's line editor.
func (d *dialog) edit(key string) {
	_, previous := utf8.DecodeLastRuneInString(d.text)
	_, next := utf8.DecodeRuneInString(d.rest)
	line, cursor := d.text+d.rest, len(d.text)
	switch key {
	case "left", "ctrl+b":
		d.text, d.rest = line[:cursor-previous], line[cursor-previous:]
	case "right", "ctrl+f":
		d.text, d.rest = line[:cursor+next], line[cursor+next:]
	case "home", "ctrl+a":
		d.text, d.rest = "", line
	case "end", "ctrl+e":
		d.text, d.rest = line, ""
	case "backspace":
		d.text = d.text[:cursor-previous]
	case "delete":
		d.rest = d.rest[next:]
	case "ctrl+w":
		d.text = d.text[:strings.LastIndex(strings.TrimRight(d.text, " "), " ")+1]
	case "ctrl+u":
		d.text = ""
	case "ctrl+k":
		d.rest = ""
	case "ctrl+j":
		d.text += "\n"
	}
}

// input shows the text around the cursor.
func (d *dialog) input(width int) string {
	visible := func(text string) string { return oneLine(strings.ReplaceAll(text, "\n", "↵")) }
	label, text, rest := ansi.Truncate(d.title, width/2, "…")+": ", visible(d.text), visible(d.rest)+" "
	_, under := utf8.DecodeRuneInString(rest)
	return paint.Bold.On(label) + ansi.TruncateLeft(text, ansi.StringWidth(label+text)+4-width, "…") + paint.Inverse.On(rest[:under]) + rest[under:]
}

func (m *model) typed(text string) {
	if d := m.dialog; d != nil && d.answer != nil {
		if d.text += text; d.live {
			m.filter = d.text + d.rest
		}
	}
}

// lines returns the body from the first row that is in view, and keeps the scroll within it.
func (d *dialog) lines(width, height int) []string {
	body := strings.ReplaceAll(strings.TrimSpace(task.Printable(d.body)), "\t", "    ")
	rows := strings.Split(ansi.Wrap(body, max(1, width), ""), "\n")
	d.scroll = max(0, min(d.scroll, len(rows)-height))
	return rows[d.scroll:]
}
