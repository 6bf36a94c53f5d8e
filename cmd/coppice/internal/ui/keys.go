package ui

import (
	"path/filepath"
	"slices"
	"strings"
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
  n  start a task in a worktree    c  continue it; C after a sync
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
	name := key.String()
	again := m.quitting
	m.message, m.quitting = "", false
	switch {
	case m.dialog != nil:
		return m.begin(m.reply(key))
	case name == "ctrl+c" && again:
		return tea.Quit
	case name == "ctrl+c", name == "q":
		m.quitting = true
		return nil
	}
	m.navigate(name)
	return m.begin(m.command(name))
}

func (m *model) navigate(key string) {
	p, page := &m.pane, max(1, m.paneHeight()-1)
	switch key {
	case "j", "down":
		m.move(1)
	case "k", "up":
		m.move(-1)
	case "g", "home":
		m.move(-len(m.shown))
	case "G", "end":
		m.move(len(m.shown))
	case "J":
		p.scrollDown(1)
	case "K":
		p.scrollDown(-1)
	case "space", "pgdown":
		p.scrollDown(page)
	case "b", "pgup":
		p.scrollDown(-page)
	case "]", "right":
		p.turnFile(1)
	case "[", "left":
		p.turnFile(-1)
	}
}

func (m *model) command(name string) tea.Cmd {
	switch name {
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
		if cwd := m.current().Cwd; m.scope.All && cwd != "" {
			m.ask("New task in "+filepath.Base(cwd), task.Request{Worktree: true, Cwd: cwd})
		} else {
			m.ask("New task", task.Request{Worktree: true, Cwd: m.scope.Cwd})
		}
	default:
		return m.act(name, m.current())
	}
	return nil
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
