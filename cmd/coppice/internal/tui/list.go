package tui

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/table"
	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

// A taskList is the table of tasks. Its rows are the shown tasks: those that pass the filter.
type taskList struct {
	table.Model
	all, shown         []task.Overview
	loaded, namesRepos bool
	filter             string
	// unreadable counts the tasks that are left out, since their records cannot be read.
	unreadable int
	// merging counts each task's merges that are under way.
	merging map[string]int
}

// followList reloads the list whenever a task changes, until the dashboard ends.
func (m *model) followList() tea.Msg {
	return m.monitor.Follow(m.ctx, func(fleet *task.Fleet, err error) {
		if err != nil {
			m.send(err)
			return
		}
		m.send(func() { m.list.all, m.list.unreadable, m.list.loaded = fleet.Tasks, len(fleet.Warnings), true })
	})
}

// version changes with a task's status, and once its turn has ended, with its work.
func version(t task.Overview) string {
	if !t.Status.Finished() {
		return t.TaskID + string(t.Status)
	}
	return t.TaskID + string(t.Status) + t.Work
}

// selected returns the zero Overview if no task is shown.
func (l *taskList) selected() task.Overview {
	if len(l.shown) == 0 {
		return task.Overview{}
	}
	return l.shown[l.Cursor()]
}

func (l *taskList) setFilter(filter string) {
	l.filter = filter
	if !l.matches(l.selected()) {
		l.refresh("")
	}
}

func (l *taskList) matches(t task.Overview) bool { return words.Matches(t.Summary, l.filter) }

// refresh rebuilds the rows and selects a task, or else the first. That task is shown even
// if it has stopped matching the filter, so that the next key cannot act on another.
func (l *taskList) refresh(id string) {
	var rows []table.Row
	l.shown = nil
	for _, t := range l.all {
		if t.TaskID == id || l.matches(t) {
			l.shown, rows = append(l.shown, t), append(rows, l.row(t))
		}
	}
	l.SetRows(rows)
	l.SetCursor(indexOf(l.shown, id))
}

func indexOf(tasks []task.Overview, id string) int {
	return slices.IndexFunc(tasks, func(t task.Overview) bool { return t.TaskID == id })
}

func taskColumns(width int) []table.Column {
	return []table.Column{
		{Width: 4}, {Title: "TASK", Width: max(10, width-53)}, {Title: "STATE", Width: 14}, {Title: "AGENT", Width: 10},
		{Title: "   TIME", Width: 7}, {Title: "TOKENS", Width: 6}, {Title: "FILES", Width: 5},
	}
}

func (l *taskList) row(t task.Overview) table.Row {
	marks, files := waitMark(t.Summary), ""
	if t.Review != task.Merged && t.Review != task.Discarded {
		marks += mark("!", t.Attention != "" && t.Attention != task.AttentionCompleted) +
			mark("S", t.ScopeViolationsCount != nil && *t.ScopeViolationsCount > 0) +
			conflictMark(t.Forecast)
	}
	caption := strings.TrimPrefix(t.Name+": ", ": ") + t.Prompt
	if l.namesRepos {
		caption = "[" + filepath.Base(t.Cwd) + "] " + caption
	}
	state, style := describeState(t.Summary)
	if l.merging[t.TaskID] > 0 {
		state, style = "merging", paint.Yellow
	} else if job := words.Job(t.Job); job != "" {
		state, style = job, paint.Yellow
	}
	if t.FilesTouchedCount != nil {
		files = fmt.Sprintf("%5d", *t.FilesTouchedCount)
	}
	elapsed := time.Duration(t.DurationSeconds * 1e9).Round(time.Second)
	return table.Row{
		marks, oneLine(caption), style.On(state), t.Backend,
		fmt.Sprintf("%7s", elapsed), fmt.Sprintf("%6s", words.ShortCount(t.TotalTokens)), files,
	}
}

func waitMark(t task.Summary) string {
	if asks(t) {
		return "?"
	}
	return mark("M", len(t.Messages) > 0)
}

func conflictMark(f *task.Forecast) string {
	if f != nil && len(f.Conflicts)+len(f.ConflictsWith) > 0 {
		return "C"
	}
	return mark("~", f != nil && f.Unknown)
}

func describeState(t task.Summary) (string, paint.Style) {
	state, tone := words.State(t)
	return state, map[words.Tone]paint.Style{
		words.Waiting: paint.Yellow, words.Working: paint.Cyan, words.Settled: paint.Faint,
		words.Failed: paint.Red, words.Ready: paint.Green,
	}[tone]
}

// nearCursor returns the tasks that may be on screen.
func (l *taskList) nearCursor() []task.Overview {
	return l.shown[max(0, l.Cursor()-l.Height()):min(len(l.shown), l.Cursor()+l.Height())]
}
