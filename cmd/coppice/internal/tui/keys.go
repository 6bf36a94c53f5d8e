package tui

import (
	"slices"

	"charm.land/bubbles/v2/help"
	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/table"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"
)

// bind returns a binding whose name, in the help and in the code, is its first key.
func bind(description string, keys ...string) key.Binding {
	return key.NewBinding(key.WithKeys(keys...), key.WithHelp(keys[0], description))
}

var (
	listKeys = table.KeyMap{
		LineDown: bind("select the next task", "j", "down"), LineUp: bind("the previous task", "k", "up"),
		GotoTop: bind("the first task", "g", "home"), GotoBottom: bind("the last task", "G", "end"),
	}
	scrollKeys = viewport.KeyMap{
		Down: bind("scroll down a line", "J"), Up: bind("up a line", "K"),
		PageDown: bind("down a page", "space", "pgdown"), PageUp: bind("up a page", "b", "pgup"),
	}
	fileKeys = table.KeyMap{
		LineDown: scrollKeys.Down, LineUp: scrollKeys.Up, PageDown: scrollKeys.PageDown, PageUp: scrollKeys.PageUp,
	}
	viewKeys = []key.Binding{
		listKeys.LineDown, listKeys.LineUp, listKeys.GotoTop, listKeys.GotoBottom,
		scrollKeys.Down, scrollKeys.Up, scrollKeys.PageDown, scrollKeys.PageUp,
		bind("transcript or diff", "tab", "enter"),
		bind("next file of the diff", "]", "right"),
		bind("previous file", "[", "left"),
		bind("list the files; enter opens", "f"),
		bind("zoom the pane", "z"),
		bind("compare again", "r"),
		bind("filter the tasks", "/"),
		bind("clear the filter", "esc"),
	}
	taskKeys = []key.Binding{
		bind("start a task in a worktree", "n"),
		bind("continue the selected task", "c"),
		bind("sync and continue it", "C"),
		bind("tell its agent something", "t"),
		bind("list or withdraw its messages", "w"),
		bind("open a request, to answer it", "o"),
		bind("cancel it", "x"),
		bind("acknowledge its attention", "a"),
		bind("merge the diff on screen", "m"),
		bind("apply it, uncommitted", "A"),
		bind("undo its last merge", "u"),
		bind("discard it", "d"),
		bind("restore it", "R"),
		bind("open a shell in its folder", "s"),
		bind("show these keys", "?"),
		bind("quit; tasks go on", "q", "ctrl+c"),
	}
)

const marksHelp = "\n\nMarks:  ? waits for an answer    M has messages that it has not taken" +
	"\n        ! wants attention    S out of scope    U unsafe file    C would conflict"

func (m *model) press(msg tea.KeyPressMsg) {
	if m.quitting && msg.String() == "ctrl+c" {
		m.queued = append(m.queued, tea.Quit)
	}
	m.message, m.quitting = "", false
	bindings := slices.Concat(viewKeys, taskKeys)
	switch i := slices.IndexFunc(bindings, func(b key.Binding) bool { return key.Matches(msg, b) }); {
	case m.question != nil:
		m.pressInQuestion(msg)
	case m.prompt != nil:
		m.pressInPrompt(msg)
	case len(m.notices) > 0 && m.notices[0].keys[msg.String()] != nil:
		m.notices[0].choose(msg.String())
	case i >= 0 && len(m.notices) > 0:
		m.pressInNotice(bindings[i].Help().Key, msg)
	case i >= 0:
		m.pressInDashboard(bindings[i].Help().Key, msg)
	}
}

func (m *model) pressInDashboard(name string, msg tea.KeyPressMsg) {
	switch name {
	case "j", "k", "g", "G":
		m.list.Model, _ = m.list.Update(msg)
	case "J", "K", "space", "b":
		if m.onFiles {
			m.pane.files, _ = m.pane.files.Update(msg)
		} else {
			m.pane.view, _ = m.pane.view.Update(msg)
		}
	case "tab", "f":
		m.switchPane(msg.String())
	case "]":
		m.pane.turnFile(1)
	case "[":
		m.pane.turnFile(-1)
	case "z":
		m.zoomed = !m.zoomed
	case "r":
		m.pane.subject, m.list.conflicts = "", map[string]bool{}
	case "/":
		m.prompt = &prompt{title: "Filter", text: m.list.filter, cursor: len(m.list.filter)}
	case "esc":
		m.list.setFilter("")
	case "?":
		m.notices = []*notice{newNotice("Keys", help.New().FullHelpView([][]key.Binding{viewKeys, taskKeys})+marksHelp)}
	case "o":
		m.showRequest()
	case "q":
		m.quitting = true
	default:
		m.pressOnTask(name, m.list.selected())
	}
}

func (m *model) switchPane(key string) {
	switch {
	case m.onFiles && key != "tab":
		m.onFiles = false
		m.pane.turnFile(0)
	case key == "f":
		m.onDiff, m.onFiles = true, true
	default:
		m.onDiff, m.onFiles = !m.onDiff, false
	}
}
