package tui

import (
	"cmp"
	"fmt"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/runner/task"
)

// A reading is what the user has seen of one task's work.
type reading struct {
	// latest is the revision last seen. earlier is the one seen before the work last changed, or the one that drafts
	// were sent from. The user's own drops and syncs do not count as changes.
	latest, earlier string
}

// noteSeen skips the half-done work of a running turn, so that the whole turn counts as new.
func (m *model) noteSeen(diff *task.Diff) {
	r := m.readings[diff.TaskID]
	if r.latest == "" || diff.Status.Finished() && diff.Revision != r.latest {
		m.readings[diff.TaskID] = reading{latest: diff.Revision, earlier: r.latest}
	}
}

// since returns the revision that a task's diff is to start from, or "" for the whole diff.
func (m *model) since(id string) string {
	if m.sinceTask != id {
		return ""
	}
	return cmp.Or(m.readings[id].earlier, m.readings[id].latest)
}

func (m *model) switchSince(id string) {
	switch {
	case m.sinceTask == id && m.tab == diffTab:
		m.sinceTask = ""
	case m.readings[id].latest == "":
		m.message = "you have seen no earlier revision here, so this is the whole diff"
	default:
		m.sinceTask = id
	}
	m.tab = diffTab
}

// sinceLabel returns the line that stays above a diff which is not the whole one.
func (p *pane) sinceLabel() []string {
	if p.diff == nil || p.diff.Since == "" {
		return nil
	}
	return []string{paint.Inverse.On(fmt.Sprintf(" Only what changed since %.7s. L shows the whole diff ", p.diff.Since))}
}
