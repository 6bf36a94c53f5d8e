package tui

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

// followHistory reads the history again, one call at a time, whenever the list shows that the task has moved on.
func (m *model) followHistory(p *pane, t task.Overview) {
	progress := fmt.Sprint(version(t), int(t.DurationSeconds), t.TotalTokens, len(t.Messages))
	if p.loading || p.progress == progress {
		return
	}
	p.loading, p.progress = true, progress
	m.queued = append(m.queued, func() tea.Msg {
		history, err := m.runner.History(p.ctx, task.HistoryRequest{TaskID: t.TaskID})
		if err != nil {
			return p.showError(err)
		}
		text := words.History(*history, false)
		return func() {
			p.loading = false
			p.setText(text)
		}
	})
}

// wrapHistory keeps a turn's texts in their column, so that none can pass for a heading.
func wrapHistory(text string, width int) string { return wrapIndented(text, width, len("  comment  ")) }
