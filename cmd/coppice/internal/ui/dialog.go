package ui

import (
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/runner/task"
)

// A dialog takes the keys until it is answered. With answer it asks for a line of text,
// with confirm for a yes, and with neither it only shows its body.
type dialog struct {
	title, body, text string
	answer            func(text string) tea.Cmd
	confirm           tea.Cmd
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
		if name == "y" {
			return d.confirm
		}
	case d.answer == nil:
		if slices.Contains([]string{"esc", "enter", "q", "ctrl+c"}, name) {
			m.dialog = nil
		}
		page := max(1, m.bodyHeight()-1)
		d.scroll += map[string]int{
			"j": 1, "J": 1, "down": 1, "space": page, "pgdown": page, "G": len(d.body), "end": len(d.body),
			"k": -1, "K": -1, "up": -1, "b": -page, "pgup": -page, "g": -d.scroll, "home": -d.scroll,
		}[name]
	case name == "enter":
		m.dialog = nil
		return d.answer(d.text)
	case name == "esc", name == "ctrl+c":
		if m.dialog = nil; d.live {
			m.filter = ""
		}
	case name == "backspace":
		_, size := utf8.DecodeLastRuneInString(d.text)
		d.text = d.text[:len(d.text)-size]
		m.typed("")
	case name == "ctrl+w":
		d.text = d.text[:strings.LastIndex(strings.TrimRight(d.text, " "), " ")+1]
		m.typed("")
	case name == "ctrl+u":
		d.text = ""
		m.typed("")
	default:
		m.typed(key.Text)
	}
	return nil
}

func (m *model) typed(text string) {
	if d := m.dialog; d != nil && d.answer != nil {
		if d.text += text; d.live {
			m.filter = d.text
		}
	}
}

// lines returns the body from the first row that is in view, and keeps the scroll within it.
func (d *dialog) lines(width, height int) []string {
	rows := wrap(strings.Split(strings.TrimSpace(task.Printable(d.body)), "\n"), width)
	d.scroll = max(0, min(d.scroll, len(rows)-height))
	return rows[d.scroll:]
}
