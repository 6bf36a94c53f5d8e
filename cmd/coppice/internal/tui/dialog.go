package tui

import (
	"strings"

	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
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
	// quoted is an agent's text that goes above the body, whole and set off from it.
	quoted string
	view   viewport.Model

	// keys, which help describes, act on what is shown. They work once its end has been seen, and until isOver,
	// which may be nil, says so.
	keys   map[string]func()
	help   string
	seen   bool
	isOver func() bool
}

func newNotice(title, body string) *notice {
	body = strings.ReplaceAll(strings.TrimSpace(task.Printable(body)), "\t", "    ")
	return &notice{title: oneLine(title), body: body, view: newViewport()}
}

func (n *notice) resize(width, height int) {
	content := ansi.Wrap(n.body, width, "")
	if n.quoted != "" {
		const bar = "│ "
		quoted := strings.ReplaceAll(hardWrap(n.quoted, max(2, width-ansi.StringWidth(bar))), "\n", "\n"+bar)
		content = strings.TrimSuffix(bar+quoted+"\n\n"+content, "\n\n")
	}
	n.view.SetWidth(width)
	n.view.SetHeight(height)
	n.view.SetContent(content)
	n.seen = n.seen || n.view.AtBottom()
}

func (n *notice) over() bool { return n.isOver != nil && n.isOver() }

func (n *notice) choose(key string) {
	if n.seen && !n.over() {
		n.keys[key]()
	}
}

func (n *notice) footer() string {
	switch {
	case n.over():
		return paint.Yellow.On("it no longer waits for this answer") + paint.Faint.On("  enter closes")
	case n.keys != nil && n.seen:
		return paint.Yellow.On(n.help) + paint.Faint.On("  esc closes")
	case !n.view.AtBottom():
		return paint.Yellow.On("more: j, space, G") + paint.Faint.On("  enter closes")
	}
	return paint.Faint.On("press enter")
}

func (m *model) closeNotice() { m.notices = m.notices[1:] }

// showsNotice keeps a notice on screen over a prompt that one of its own keys opened.
func (m *model) showsNotice() bool {
	return len(m.notices) > 0 && (m.question == nil && m.prompt == nil || m.notices[0].keys != nil)
}

func (m *model) pressInNotice(name string, msg tea.KeyPressMsg) {
	view := &m.notices[0].view
	if name == "esc" || name == "q" || name == "?" || msg.Code == tea.KeyEnter {
		m.closeNotice()
	}
	all := view.TotalLineCount()
	view.SetYOffset(view.YOffset() + map[string]int{"j": 1, "k": -1, "G": all, "g": -all}[name])
	*view, _ = view.Update(msg)
}
