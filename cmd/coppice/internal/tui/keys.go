package tui

import (
	"slices"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/table"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"
)

// bind returns a binding whose name, in the help and in the code, is its first key. One with no description
// shares a line of the help with the one before it.
func bind(description string, keys ...string) key.Binding {
	return key.NewBinding(key.WithKeys(keys...), key.WithHelp(keys[0], description))
}

var (
	listKeys = table.KeyMap{
		LineDown: bind("the next or previous task", "j", "down"), LineUp: bind("", "k", "up"),
		GotoTop: bind("the first or last task", "g", "home"), GotoBottom: bind("", "G", "end"),
	}
	scrollKeys = viewport.KeyMap{
		Down: bind("down or up a line", "J"), Up: bind("", "K"),
		PageDown: bind("down or up a page", "space", "pgdown"), PageUp: bind("", "b", "pgup"),
	}
	fileKeys = table.KeyMap{
		LineDown: scrollKeys.Down, LineUp: scrollKeys.Up, PageDown: scrollKeys.PageDown, PageUp: scrollKeys.PageUp,
	}
	viewKeys = []key.Binding{
		listKeys.LineDown, listKeys.LineUp, listKeys.GotoTop, listKeys.GotoBottom,
		scrollKeys.Down, scrollKeys.Up, scrollKeys.PageDown, scrollKeys.PageUp,
		bind("the next or previous hunk", "}"), bind("", "{"),
		bind("the next or previous file", "]", "right"), bind("", "[", "left"),
		bind("transcript or diff", "tab", "enter"),
		bind("list the files; enter opens", "f"),
		bind("zoom the pane", "z"),
		bind("compare again", "r"),
		bind("only the latest changes, or all", "L"),
		bind("start or end a range of lines", "v"),
		bind("comment on the lines or file", "i", "#"),
		bind("remove the draft comment", "X", "delete"),
		bind("add a review's findings", "F"),
		bind("send the drafts to the agent", "S"),
		bind("drop the hunk or file", "D"),
		bind("sync, with no agent", "U"),
	}
	taskKeys = []key.Binding{
		bind("filter; clear the filter", "/"), bind("", "esc"),
		bind("start a task in a worktree", "n"),
		bind("continue the selected task", "c"),
		bind("sync and continue it", "C"),
		bind("tell its agent something", "t"),
		bind("list or withdraw its messages", "w"),
		bind("open a request, to answer it", "o"),
		bind("show its history", "h"),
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
	case "J", "K", "space", "b", "}", "{":
		m.moveInPane(name, msg)
	case "tab", "f", "h":
		m.switchPane(msg.String())
	case "]":
		m.pane.turnFile(1)
	case "[":
		m.pane.turnFile(-1)
	case "z":
		m.zoomed = !m.zoomed
	case "r":
		m.pane.subject = ""
		m.monitor.ExpireForecasts()
	case "/":
		m.prompt = &prompt{title: "Filter", text: m.list.filter, cursor: len(m.list.filter)}
	case "esc":
		if m.pane.diff != nil && m.pane.patch.inRange {
			m.pane.patch.inRange = false
		} else {
			m.list.setFilter("")
		}
	case "?":
		m.notices = []*notice{newNotice("Keys", helpSheet())}
	case "o":
		m.showRequest()
	case "q":
		m.quitting = true
	default:
		m.pressOnTask(name, m.list.selected().Summary)
	}
}

func (m *model) moveInPane(name string, msg tea.KeyPressMsg) {
	switch p := m.pane; {
	case m.onFiles:
		p.files, _ = p.files.Update(msg)
		p.followFileList()
	case p.diff != nil:
		p.patch.move(name)
	default:
		p.view, _ = p.view.Update(msg)
	}
}

func (m *model) switchPane(key string) {
	switch {
	case key == "h" && m.tab != historyTab:
		m.tab, m.onFiles = historyTab, false
	case m.onFiles && key != "tab":
		m.onFiles = false
	case key == "f":
		m.tab, m.onFiles = diffTab, true
	case m.tab == diffTab, key == "h":
		m.tab, m.onFiles = transcriptTab, false
	default:
		m.tab = diffTab
	}
}
