package merge

import (
	"cmp"
	"strings"

	"github.com/coppice/coppice/runner/text"
)

// workMessage returns the message for the selected work. If that is all that is pending, it notes in the landing
// that later messages need not tell of these turns again.
func (m *merge) workMessage() string {
	if m.landing.BaseAfter.Tree == m.worktree().Work.Tree {
		m.landing.TurnsLanded = len(m.task().Turns)
	}
	return m.commitMessage(m.task().CommitMessage())
}

// commitMessage returns the request's message or else the default, with the trailer unless that is turned off.
func (m *merge) commitMessage(byDefault string) string {
	message := cmp.Or(strings.TrimSpace(m.req.Message), byDefault)
	if !m.store.Config.CommitTrailer {
		return message
	}
	return withTrailer(message, m.task().ID)
}

var endsInTrailer = text.Pattern(`\n\n([\w-]+: .*\n)*[\w-]+: .*$`)

func withTrailer(message, taskID string) string {
	if !endsInTrailer().MatchString(message) {
		message += "\n"
	}
	return message + "\nCoppice-Task: " + taskID
}
