package merge

import (
	"cmp"
	"strings"

	"github.com/coppice/coppice/runner/text"
)

// commitMessage returns the request's message or else the default, with the trailer.
func (m *merge) commitMessage(byDefault string) string {
	return withTrailer(cmp.Or(strings.TrimSpace(m.req.Message), byDefault), m.task().ID)
}

var endsInTrailer = text.Pattern(`\n\n([\w-]+: .*\n)*[\w-]+: .*$`)

func withTrailer(message, taskID string) string {
	if !endsInTrailer().MatchString(message) {
		message += "\n"
	}
	return message + "\nCoppice-Task: " + taskID
}
