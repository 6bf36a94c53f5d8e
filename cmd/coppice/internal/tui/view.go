package tui

import (
	"fmt"
	"slices"
	"strings"

	"charm.land/bubbles/v2/table"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

func newViewport() viewport.Model {
	view := viewport.New()
	view.KeyMap = scrollKeys
	return view
}

func newTable(keys table.KeyMap) table.Model {
	cell := lipgloss.NewStyle().PaddingRight(1)
	selected := lipgloss.NewStyle().Reverse(true).Transform(ansi.Strip)
	styles := table.Styles{Cell: cell, Header: cell.Faint(true), Selected: selected}
	return table.New(table.WithKeyMap(keys), table.WithStyles(styles), table.WithFocused(true))
}

// resizeTable takes a height that includes the header. It keeps the cursor in view.
func resizeTable(t *table.Model, columns []table.Column, width, height int) {
	if height = max(2, height); t.Width() != width || t.Height() != height-1 {
		t.SetColumns(columns)
		t.SetWidth(width)
		t.SetHeight(height)
		t.SetCursor(max(0, t.Cursor()))
	}
}

// layOut shares the screen between the list and the pane, and fits the notices to it.
func (m *model) layOut() {
	room := m.height - 4 // less the title, the list's header, the pane's bar and the footer
	rows := max(1, min(len(m.list.shown), room*2/5))
	if m.zoomed {
		rows = 1
	}
	resizeTable(&m.list.Model, taskColumns(m.width), m.width, rows+1)
	room -= rows + len(m.pane.sinceLabel()) + len(m.aboveFooter())
	m.pane.resize(m.width, max(0, room), m.tab != diffTab)
	for _, n := range m.notices {
		n.resize(m.width, max(1, m.height-3))
	}
}

func (m *model) View() tea.View {
	parts := slices.Concat([]string{m.title(), m.listView(), m.bar()}, m.pane.sinceLabel(), []string{m.paneView()})
	if m.showsNotice() {
		parts = []string{paint.Bold.On(m.notices[0].title), "", m.notices[0].view.View()}
	}
	lines := make([]string, max(1, m.height))
	copy(lines, strings.Split(strings.Join(parts, "\n"), "\n"))
	bottom := []string{m.footer()}
	if above := m.aboveFooter(); !m.showsNotice() && len(above) < len(lines) {
		bottom = append(above, bottom...)
	}
	copy(lines[len(lines)-len(bottom):], bottom)
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

func (m *model) title() string {
	count, pending, requests := map[task.Status]int{}, 0, 0
	for _, t := range m.list.all {
		count[t.Status]++
		requests += len(t.Requests)
		if t.Status.Finished() && t.Review == task.Pending {
			pending++
		}
	}
	title := fmt.Sprintf("%s  %s · %d running · %d queued · %d to review", paint.Bold.On("Coppice"),
		words.Plural(len(m.list.all), "task"), count[task.Running], count[task.Queued], pending)
	if requests > 0 {
		title += paint.Yellow.On(fmt.Sprintf(" · %d to answer", requests))
	}
	if m.list.unreadable > 0 {
		title += paint.Red.On(fmt.Sprintf(" · %d unreadable", m.list.unreadable))
	}
	if m.list.filter != "" {
		title += paint.Yellow.On(fmt.Sprintf(" · %d match", len(m.list.shown)))
	}
	return title
}

func (m *model) listView() string {
	switch {
	case len(m.list.shown) > 0:
		return m.list.View()
	case !m.list.loaded:
		return "\n     loading…"
	case len(m.list.all) > 0:
		return "\n     No task matches. Press esc."
	case m.list.unreadable > 0:
		return "\n     No task here can be read. coppice list says why."
	}
	return "\n     No tasks here yet. Press n to start one."
}

func (m *model) paneView() string {
	switch p := m.pane; {
	case m.onFiles && len(p.patches) > 0:
		return p.files.View()
	case p.diff != nil:
		return p.patch.view()
	}
	return m.pane.view.View()
}

// bar is the line between the list and the pane.
func (m *model) bar() string {
	t, p := m.list.selected(), m.pane
	tabs := []string{transcriptTab: " Transcript ", diffTab: " Diff ", historyTab: " History "}
	tabs[m.tab] = paint.Inverse.On(tabs[m.tab])
	about := strings.TrimSuffix(t.TaskID+" · "+oneLine(t.AttentionNote), " · ")
	if p.diff != nil {
		file := min(p.files.Cursor()+1, len(p.patches))
		about = fmt.Sprintf("%s · %.7s · file %d of %d", p.diff.TaskID, p.diff.Revision, file, len(p.patches))
	}
	if rows := len(p.patch.rows); p.diff != nil && !m.onFiles && rows > p.patch.height {
		about += fmt.Sprintf(" · %d%%", 100*(p.patch.top+p.patch.height)/rows)
	}
	bar := "─" + strings.Join(tabs, "") + "─ " + about + " "
	return bar + paint.Faint.On(strings.Repeat("─", max(0, m.width-ansi.StringWidth(bar))))
}

// aboveFooter returns what the task waits for, and in the diff the first of the footer's two lines of keys.
func (m *model) aboveFooter() []string {
	lines := outstanding(m.list.selected().Summary)
	if m.tab != diffTab {
		return lines
	}
	keys := "J K line  } { hunk  ] [ file  f files  L latest  h history  ? help  q quit"
	return append(lines, paint.Faint.On(keys))
}

func (m *model) reviewKeys() string {
	send := "S send"
	if diff := m.pane.diff; diff != nil && m.pane.patch.inRange {
		return "J K extend the range  i comment on it  v or esc ends it"
	} else if diff != nil && len(diff.Comments) > 0 {
		send += fmt.Sprintf(" (%d)", len(diff.Comments))
	}
	return "i comment  v range  X remove  F findings  " + send + "  D drop  U sync  m merge"
}

func (m *model) footer() string {
	switch {
	case m.quitting && m.working > 0:
		return paint.Yellow.On("quitting when the work in hand is done; ctrl+c quits now")
	case m.question != nil:
		return paint.Yellow.On("y/n  " + oneLine(m.question.text))
	case m.prompt != nil:
		return m.prompt.view(m.width)
	case m.showsNotice():
		return m.notices[0].footer()
	case m.message != "":
		return paint.Yellow.On(oneLine(m.message))
	case m.working > 0:
		return paint.Yellow.On("working…")
	case m.tab == diffTab && m.pane.loading && m.pane.diff != nil:
		return paint.Faint.On("comparing…")
	case m.tab == diffTab:
		return paint.Faint.On(m.reviewKeys())
	case m.tab == historyTab:
		return paint.Faint.On("J K scroll  space b page  z zoom  h transcript  tab diff  ? help  q quit")
	case m.list.selected().Status == task.Running:
		return paint.Faint.On("n new  t tell it something  x cancel  tab diff  / filter  ? help  q quit")
	}
	return paint.Faint.On("n new  c continue  tab diff  h history  m merge  d discard  ? help  q quit")
}

// oneLine makes an agent's text safe to show in one row.
func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(task.Printable(text), "\n", " "), "\t", " ")
}

func mark(letter string, on bool) string {
	if on {
		return letter
	}
	return " "
}
