package state

import (
	"strings"

	"github.com/coppice/coppice/runner/text"
)

// Subject returns the default subject of a commit: the first line of the prompt that began the
// work, or of the latest one once some work has landed.
func (t *Task) Subject() string {
	turn := t.lastAskedToEdit()
	if !turn.ReadOnly && len(t.Worktree.ActiveLandings()) == 0 {
		turn = t.EditTurns()[0]
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(turn.Prompt), "\n")
	return text.Line(subject, 72)
}
