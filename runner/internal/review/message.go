package review

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/coppice/coppice/runner/internal/text"
)

// describe returns the commit message: the caller's, or else the first line of the
// prompt that began the work which is landing.
func (m *merge) describe() string {
	turn := m.record.Turns[0]
	if len(m.record.Worktree.Standing()) > 0 {
		turn = m.record.Turn()
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(turn.Prompt), "\n")
	return m.withTrailer(text.Line(subject, 72))
}

var endsInTrailer = regexp.MustCompile(`\n\n([\w-]+: .*\n)*[\w-]+: .*$`)

func (m *merge) withTrailer(fallback string) string {
	message := cmp.Or(strings.TrimSpace(m.req.Message), fallback)
	if !endsInTrailer.MatchString(message) {
		message += "\n"
	}
	return message + "\nCoppice-Task: " + m.record.ID
}
