package ui

import (
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/runner/task"
)

const help = `Move
  j k ↓ ↑  select a task           g G      first, last
  J K      scroll the pane         space b  a page down, up
  tab      transcript or diff      ] [      next, previous file
  /        filter; esc clears it   r        compare again

Act
  n  start a task in a worktree    c  continue the task
  x  cancel it                     a  acknowledge its attention
  m  merge the diff on screen      u  undo its last merge
  d  discard it                    R  restore it
  s  open a shell in its folder    q  quit; tasks go on

Marks
  !  wants attention    S  out of scope    C  would conflict`

// A dialog takes the keys until it is answered. With answer it asks for a line of text,
// with confirm for a yes, and with neither it only shows its body.
type dialog struct {
	title, body, text string
	answer            func(text string) tea.Cmd
	confirm           tea.Cmd
	// live makes the text the filter as it is typed.
	live bool
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name, page := key.String(), max(1, m.paneHeight()-1)
	if m.message = ""; name == "ctrl+c" {
		return tea.Quit
	} else if m.dialog != nil {
		return m.reply(key)
	}
	if by, moves := map[string]int{"j": 1, "down": 1, "k": -1, "up": -1, "g": -len(m.shown), "home": -len(m.shown), "G": len(m.shown), "end": len(m.shown)}[name]; moves {
		m.move(by)
	}
	if by, scrolls := map[string]int{"J": 1, "K": -1, "space": page, "pgdown": page, "b": -page, "pgup": -page}[name]; scrolls {
		m.pane.scroll += by * map[bool]int{true: 1, false: -1}[m.pane.onDiff]
	}
	if by, turns := map[string]int{"]": 1, "right": 1, "[": -1, "left": -1}[name]; turns && len(m.pane.files) > 0 {
		m.pane.file, m.pane.scroll = (m.pane.file+by+len(m.pane.files))%len(m.pane.files), 0
	}
	switch name {
	case "q":
		return tea.Quit
	case "tab", "enter":
		m.pane.onDiff = !m.pane.onDiff
	case "r":
		m.pane.about, m.epoch = "", m.epoch+1
		clear(m.conflicts)
	case "?":
		m.dialog = &dialog{title: "Keys", body: help}
	case "/":
		m.dialog = &dialog{title: "Filter", text: m.filter, live: true, answer: func(string) tea.Cmd { return nil }}
	case "esc":
		m.filter = ""
	case "n":
		m.ask("New task", task.Request{Worktree: true, Cwd: m.scope.Cwd})
	default:
		return m.act(name, m.current())
	}
	return nil
}

func (m *model) reply(key tea.KeyPressMsg) tea.Cmd {
	d := m.dialog
	switch name := key.String(); {
	case d.answer == nil:
		if m.dialog = nil; name == "y" && d.confirm != nil {
			m.message = "working…"
			return d.confirm
		}
	case name == "enter":
		m.dialog = nil
		return d.answer(d.text)
	case name == "esc":
		if m.dialog = nil; d.live {
			m.filter = ""
		}
	case name == "backspace":
		_, size := utf8.DecodeLastRuneInString(d.text)
		d.text = d.text[:len(d.text)-size]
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
