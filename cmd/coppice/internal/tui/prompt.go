package tui

import (
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
)

// A prompt is text that is being typed in the footer.
//
// It does not use Bubbles' textinput. That imports a clipboard library, which searches PATH
// for several programs each time that the binary starts. Under WSL such searches are slow.
type prompt struct {
	title, text string
	cursor      int
	// submit takes the text, and is nil for the filter. onTab may be nil.
	submit func(text string)
	onTab  func()
	// isDraft keeps the text for the next prompt if this one is left.
	isDraft bool
}

// askWithDraft opens a prompt that begins with the draft.
func (m *model) askWithDraft(title string, submit func(text string)) *prompt {
	m.prompt, m.draft = &prompt{title: title, text: m.draft, cursor: len(m.draft), submit: submit, isDraft: true}, ""
	return m.prompt
}

func (m *model) pressInPrompt(msg tea.KeyPressMsg) {
	p, name := m.prompt, msg.String()
	switch leaves := name == "esc" || name == "ctrl+c"; {
	case leaves && p.submit == nil:
		m.list.setFilter("")
	case leaves && p.isDraft:
		m.draft = p.text
	case leaves:
	case name == "tab" && p.onTab != nil:
		p.onTab()
		return
	case name != "enter":
		m.edit(name, msg.Text)
		return
	case p.submit != nil:
		p.submit(p.text)
	}
	m.prompt = nil
}

// edit obeys one of a shell's editing keys, or else inserts the typed text.
func (m *model) edit(key, typed string) {
	p := m.prompt
	_, before := utf8.DecodeLastRuneInString(p.text[:p.cursor])
	_, after := utf8.DecodeRuneInString(p.text[p.cursor:])
	left, right, end := p.cursor-before, p.cursor+after, len(p.text)
	word := strings.LastIndexAny(strings.TrimRight(p.text[:p.cursor], " \n"), " \n") + 1
	movesTo := map[string]int{
		"left": left, "ctrl+b": left, "right": right, "ctrl+f": right, "home": 0, "ctrl+a": 0, "end": end, "ctrl+e": end,
	}
	deletesTo := map[string]int{"backspace": left, "delete": right, "ctrl+w": word, "ctrl+u": 0, "ctrl+k": end}
	if key == "ctrl+j" {
		typed = "\n"
	}
	if to, moves := movesTo[key]; moves {
		p.cursor = to
	} else if to, deletes := deletesTo[key]; deletes {
		p.text, p.cursor = p.text[:min(to, p.cursor)]+p.text[max(to, p.cursor):], min(to, p.cursor)
	} else {
		p.text, p.cursor = p.text[:p.cursor]+typed+p.text[p.cursor:], p.cursor+len(typed)
	}
	if p.submit == nil {
		m.list.setFilter(p.text)
	}
}

// view shows the text around the cursor.
func (p *prompt) view(width int) string {
	visible := func(text string) string { return oneLine(strings.ReplaceAll(text, "\n", "↵")) }
	label := ansi.Truncate(oneLine(p.title), width/2, "…") + ": "
	before, after := visible(p.text[:p.cursor]), visible(p.text[p.cursor:])+" "
	before = ansi.TruncateLeft(before, ansi.StringWidth(label+before)+4-width, "…")
	_, size := utf8.DecodeRuneInString(after)
	return paint.Bold.On(label) + before + paint.Inverse.On(after[:size]) + after[size:]
}
