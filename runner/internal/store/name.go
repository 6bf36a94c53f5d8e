package store

import (
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// Latest names the task whose turn was submitted last.
const Latest = "latest"

// ParseID reads an id, its eight digits, or the name of one of its transcripts.
func ParseID(ref string) (id string, ok bool) {
	if id, ok := TranscriptID(ref); ok {
		return id, true
	}
	id = "task_" + strings.TrimPrefix(ref, "task_")
	return id, IsID(id)
}

var namePattern = text.Pattern(`^[\pL\pN][\pL\pM\pN._ -]*$`)

// CheckName refuses a name that could be read as anything else.
func CheckName(name string) error {
	if _, isID := ParseID(name); isID || name == Latest {
		return task.Invalid("name", "%q is reserved, since it reads as a task id or as the latest task", name)
	}
	if !namePattern().MatchString(name) || name != strings.TrimSpace(name) {
		return task.Invalid("name", "%q must start with a letter or digit, and hold only those, spaces and . _ -", name)
	}
	return nil
}

var idPattern = text.Pattern(`^task_[0-9a-f]{8}$`)

// IsID reports whether s has the form of a task id.
func IsID(s string) bool { return idPattern().MatchString(s) }

// TranscriptID returns the task that a transcript's file name belongs to.
func TranscriptID(name string) (id string, ok bool) {
	id, extension, _ := strings.Cut(name, ".")
	return id, IsID(id) && (extension == "stream" || extension == "ndjson")
}
