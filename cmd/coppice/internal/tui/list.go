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
	all, shown         []task.Summary
	loaded, namesRepos bool
	filter             string
	// conflicts has an entry for each pending task that has been forecast.
	conflicts   map[string]bool
	forecasting bool
	// merging counts each task's merges that are under way.
	merging map[string]int
}

// followList reloads the list whenever a task changes, until the dashboard ends.
func (m *model) followList() tea.Msg {
	return m.runner.Changes(m.ctx, func() {
		began := time.Now()
		m.send(m.loadList())
		// Pause for as long as that took, so that many busy tasks cannot occupy a whole core.
		time.Sleep(min(time.Since(began), 200*time.Millisecond))
	})
}

func (m *model) loadList() tea.Msg {
	var tasks []task.Summary
	req := m.scope
	req.Limit = new(0)
	for {
		page, err := m.runner.List(m.ctx, req)
		if err != nil {
			return err
		}
		tasks, req.Cursor = append(tasks, page.Tasks...), page.NextCursor
		if req.Cursor == "" {
			return func() { m.list.setTasks(tasks) }
		}
	}
}

func (l *taskList) setTasks(tasks []task.Summary) {
	if !l.loaded || !slices.EqualFunc(l.all, tasks, func(a, b task.Summary) bool { return version(a) == version(b) }) {
		l.conflicts = map[string]bool{}
	}
	l.all, l.loaded = tasks, true
}

// version is a string that changes when a task's turn or review state does.
func version(t task.Summary) string {
	if !t.Status.Finished() {
		return t.TaskID + string(t.Status)
	}
	return fmt.Sprint(t.TaskID, t.Status, t.Review, t.DurationSeconds)
}

// selected returns the zero Summary if no task is shown.
func (l *taskList) selected() task.Summary {
	if len(l.shown) == 0 {
		return task.Summary{}
	}
	return l.shown[l.Cursor()]
}

func (l *taskList) setFilter(filter string) {
	l.filter = filter
	if !l.matches(l.selected()) {
		l.refresh("")
	}
}

func (l *taskList) matches(t task.Summary) bool { return words.Matches(t, l.filter) }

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

func indexOf(tasks []task.Summary, id string) int {
	return slices.IndexFunc(tasks, func(t task.Summary) bool { return t.TaskID == id })
}

func taskColumns(width int) []table.Column {
	return []table.Column{
		{Width: 4}, {Title: "TASK", Width: max(10, width-53)}, {Title: "STATE", Width: 14}, {Title: "AGENT", Width: 10},
		{Title: "   TIME", Width: 7}, {Title: "TOKENS", Width: 6}, {Title: "FILES", Width: 5},
	}
}

func (l *taskList) row(t task.Summary) table.Row {
	marks, files := waitMark(t), ""
	if t.Review != task.Merged && t.Review != task.Discarded {
		marks += mark("!", t.Attention != "" && t.Attention != task.AttentionCompleted) +
			mark("S", t.ScopeViolationsCount != nil && *t.ScopeViolationsCount > 0) + mark("C", l.conflicts[t.TaskID])
	}
	caption := strings.TrimPrefix(t.Name+": ", ": ") + t.Prompt
	if l.namesRepos {
		caption = "[" + filepath.Base(t.Cwd) + "] " + caption
	}
	state, style := describeState(t)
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

func describeState(t task.Summary) (string, paint.Style) {
	state, tone := words.State(t)
	return state, map[words.Tone]paint.Style{
		words.Waiting: paint.Yellow, words.Working: paint.Cyan, words.Settled: paint.Faint,
		words.Failed: paint.Red, words.Ready: paint.Green,
	}[tone]
}

// forecastConflicts finds which pending tasks near the cursor would conflict. It takes one
// at a time, since each needs trial merges.
func (m *model) forecastConflicts() {
	l := &m.list
	for _, t := range l.shown[max(0, l.Cursor()-l.Height()):min(len(l.shown), l.Cursor()+l.Height())] {
		// If the list changes meanwhile, it gets a new map and this result is dropped.
		conflicts := l.conflicts
		if _, known := conflicts[t.TaskID]; known || l.forecasting || t.Review != task.Pending || !t.Status.Finished() {
			continue
		}
		l.forecasting = true
		m.queued = append(m.queued, func() tea.Msg {
			diff, err := m.runner.Diff(m.ctx, task.DiffRequest{TaskID: t.TaskID, StatOnly: true})
			found := err == nil && len(diff.Conflicts)+len(diff.ConflictsWith) > 0
			return func() { l.forecasting, conflicts[t.TaskID] = false, found }
		})
	}
}
