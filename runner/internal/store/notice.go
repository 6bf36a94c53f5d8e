package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/text"
)

// A Notice tells an unfinished turn that another task was at work in its
// repository, so that its audit neither hides that nor raises a false alarm.
type Notice struct {
	Task string    `json:"task"`
	At   time.Time `json:"at"`
	// Landing is set for a merge. Otherwise the task ran in the same checkout.
	Landing *state.Landing `json:"landing,omitempty"`
}

func (s *Store) noticeFile(t *state.Task) string {
	return s.File(t.ID, fmt.Sprintf("notices-%d.ndjson", len(t.Turns)))
}

// PostNotice leaves a notice for t's latest turn.
func (s *Store) PostNotice(t *state.Task, n Notice) error {
	n.At = time.Now()
	return appendLine(s.noticeFile(t), text.JSON(n))
}

// Notices returns what was posted for t's latest turn, oldest first.
func (s *Store) Notices(t *state.Task) ([]Notice, error) {
	data, err := os.ReadFile(s.noticeFile(t))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var notices []Notice
	for line := range bytes.Lines(data) {
		var n Notice
		if json.Unmarshal(line, &n) == nil {
			if n.Landing != nil {
				s.relocateRepo(&n.Landing.Checkout)
			}
			notices = append(notices, n)
		}
	}
	return notices, err
}
