package tui

import (
	"strings"

	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/runner/task"
)

// A question runs its action if the next key is y.
type question struct {
	text   string
	action func()
}

func (m *model) pressInQuestion(msg tea.KeyPressMsg) {
	if strings.EqualFold(msg.Text, "y") {
		m.question.action()
	} else {
		m.message = "nothing was done"
	}
	m.question = nil
}

// A notice fills the screen until it is closed. It waits for an open prompt to close first:
// otherwise the rest of what the user is typing would be taken as commands.
type notice struct {
	title, body string
	view        viewport.Model
}

func newNotice(title, body string) *notice {
	body = strings.ReplaceAll(strings.TrimSpace(task.Printable(body)), "\t", "    ")
	return &notice{oneLine(title), body, newViewport()}
}

func (m *model) showsNotice() bool { return len(m.notices) > 0 && m.question == nil && m.prompt == nil }

func (m *model) pressInNotice(name string, msg tea.KeyPressMsg) {
	view := &m.notices[0].view
	if name == "esc" || name == "q" || name == "?" || msg.Code == tea.KeyEnter {
		m.notices = m.notices[1:]
	}
	all := view.TotalLineCount()
	view.SetYOffset(view.YOffset() + map[string]int{"j": 1, "k": -1, "G": all, "g": -all}[name])
	*view, _ = view.Update(msg)
}
