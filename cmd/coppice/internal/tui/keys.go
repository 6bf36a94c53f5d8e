package tui

import (
	"path/filepath"

	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/runner/task"
)

const help = `Move
  j k ↓ ↑  select a task           g G      first, last
  J K      scroll the pane         space b  a page down, up
  tab      transcript or diff      ] [      next, previous file
  f        list the diff's files   z        zoom the pane
  /        filter; esc clears it   r        compare again

Act
  n  start a task in a worktree    c  continue it; C after a sync
  x  cancel it                     a  acknowledge its attention
  m  merge the diff on screen      A  apply it, uncommitted
  u  undo its last merge           s  open a shell in its folder
  d  discard it                    R  restore it
  q  quit; tasks go on

Marks
  !  wants attention    S  out of scope    C  would conflict`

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
		if name == "enter" && m.pane.listing {
			m.pane.listing = false
		} else {
			m.pane.onDiff, m.pane.listing = !m.pane.onDiff, false
		}
	case "f":
		m.pane.onDiff, m.pane.listing = true, !m.pane.listing
	case "z":
		m.zoomed = !m.zoomed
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
