package tui

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/runner/task"
)

// Besides list and pane there are the title, the columns' names, the pane's bar and the footer.
const furniture = 4

func (m *model) listHeight() int {
	if m.zoomed {
		return 1
	}
	return max(1, min(len(m.shown), (m.height-furniture)*2/5))
}

// bodyHeight is what a dialog's title, a blank row and the footer leave.
func (m *model) bodyHeight() int { return max(1, m.height-3) }
func (m *model) paneHeight() int { return max(0, m.height-furniture-m.listHeight()) }

func (m *model) visible() []task.Summary {
	first, end := around(m.index(), len(m.shown), m.listHeight())
	return m.shown[first:end]
}

func (m *model) View() tea.View {
	var pane []string
	if m.selected != "" {
		pane = m.pane.lines(m.width, m.paneHeight())
	}
	lines := slices.Concat([]string{m.title()}, m.list(), []string{m.bar()}, pane)
	if d := m.dialog; d != nil && d.body != "" {
		lines = slices.Concat([]string{paint.Bold.On(oneLine(d.title)), ""}, d.lines(m.width, m.bodyHeight()))
	}
	lines = append(fill(lines, m.height-1), m.footer())
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

func (m *model) title() string {
	var running, queued, pending int
	for _, t := range m.all {
		switch {
		case t.Status == task.Running:
			running++
		case t.Status == task.Queued:
			queued++
		case t.Review == task.Pending:
			pending++
		}
	}
	tasks := "tasks"
	if len(m.all) == 1 {
		tasks = "task"
	}
	title := fmt.Sprintf("%s  %d %s · %d running · %d queued · %d to review", paint.Bold.On("Coppice"), len(m.all), tasks, running, queued, pending)
	if m.filter != "" {
		title += paint.Yellow.On(fmt.Sprintf(" · %d match", len(m.shown)))
	}
	return title
}

func (m *model) list() []string {
	room := max(10, m.width-53)
	columns := func(marks, name, state, agent, elapsed, tokens, files string) string {
		return fmt.Sprintf("%s %s %s %s %7s %6s %5s", cell(marks, 4), cell(name, room), state, cell(agent, 10), elapsed, tokens, files)
	}
	lines := []string{paint.Faint.On(columns("", "TASK", cell("STATE", 14), "AGENT", "TIME", "TOKENS", "FILES"))}
	for _, t := range m.visible() {
		state, style := describe(t)
		if m.merging[t.TaskID] > 0 {
			state, style = "merging", paint.Yellow
		}
		if t.TaskID == m.selected {
			style = paint.Plain
		}
		files := ""
		if t.FilesTouchedCount != nil {
			files = strconv.Itoa(*t.FilesTouchedCount)
		}
		line := columns(m.marks(t), oneLine(m.caption(t)), style.On(cell(state, 14)), t.Backend,
			time.Duration(t.DurationSeconds*1e9).Round(time.Second).String(), compact(t.TotalTokens), files)
		if t.TaskID == m.selected {
			line = paint.Inverse.On(cell(line, m.width))
		}
		lines = append(lines, line)
	}
	switch {
	case len(m.shown) > 0:
		return lines
	case !m.loaded:
		return append(lines, "     loading…")
	case len(m.all) > 0:
		return append(lines, "     No task matches. Press esc.")
	}
	return append(lines, "     No tasks here yet. Press n to start one.")
}

func (m *model) caption(t task.Summary) string {
	caption := strings.TrimPrefix(t.Name+": ", ": ") + t.Prompt
	if m.scope.All {
		return "[" + filepath.Base(t.Cwd) + "] " + caption
	}
	return caption
}

func describe(t task.Summary) (string, paint.Style) {
	switch {
	case t.Status == task.Running:
		return string(cmp.Or(t.Attention, task.Attention(t.Status))), paint.Cyan
	case t.Status == task.Queued:
		return string(t.Status), paint.Faint
	case t.Review == task.Merged, t.Review == task.Discarded:
		return string(t.Review), paint.Faint
	case t.Status != task.Success:
		return string(t.FinishedReason), paint.Red
	case t.Review == task.Pending:
		return "to review", paint.Green
	}
	return "done", paint.Plain
}

func (m *model) marks(t task.Summary) string {
	if t.Review == task.Merged || t.Review == task.Discarded {
		return ""
	}
	return " " + mark("!", t.Attention != "" && t.Attention != task.AttentionCompleted) + mark("S", *cmp.Or(t.ScopeViolationsCount, new(0)) > 0) + mark("C", m.conflicts[t.TaskID])
}

func (m *model) bar() string {
	t, tabs := m.current(), paint.Inverse.On(" Transcript ")+" Diff "
	about := strings.TrimSuffix(t.TaskID+" · "+t.AttentionNote, " · ")
	if p := m.pane; p.onDiff {
		if tabs = " Transcript " + paint.Inverse.On(" Diff "); p.diff != nil {
			about = fmt.Sprintf("%s · %.7s · file %d of %d", t.TaskID, p.diff.Revision, min(p.file+1, len(p.files)), len(p.files))
			if len(p.rows) > m.paneHeight() && !p.listing {
				about += fmt.Sprintf(" · %d%%", 100*(p.scroll+m.paneHeight())/len(p.rows))
			}
		}
	}
	bar := "─" + tabs + "─ " + about + " "
	return bar + paint.Faint.On(strings.Repeat("─", max(0, m.width-ansi.StringWidth(bar))))
}

func (m *model) footer() string {
	switch d := m.dialog; {
	case m.quitting && m.working > 0:
		return paint.Yellow.On("quitting when the work in hand is done; ctrl+c stops that now")
	case d == nil && m.message == "" && m.working > 0:
		return paint.Yellow.On("working…")
	case d == nil && m.message != "":
		return paint.Yellow.On(oneLine(m.message))
	case d == nil && m.pane.onDiff:
		return paint.Faint.On("] [ file  f all files  z zoom  m merge  A apply  d discard  ? help  q quit")
	case d == nil:
		return paint.Faint.On("n new  c continue  tab diff  m merge  d discard  / filter  ? help  q quit")
	case d.answer != nil:
		return d.input(m.width)
	case d.confirm != nil:
		return paint.Yellow.On("y/n  " + oneLine(d.title))
	case len(d.lines(m.width, m.bodyHeight())) > m.bodyHeight():
		return paint.Yellow.On("more: j, space, G") + paint.Faint.On("  enter closes")
	}
	return paint.Faint.On("press enter")
}
