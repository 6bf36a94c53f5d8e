package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/coppice/coppice/runner/internal/text"
)

// A Notice tells an unfinished turn that another task was at work in its
// repository, so that its audit neither hides that nor raises a false alarm.
type Notice struct {
	Task string    `json:"task"`
	At   time.Time `json:"at"`
	// Landing is set for a merge. Otherwise the task ran in the same checkout.
	Landing *Landing `json:"landing,omitempty"`
}

// Unfinished returns the tasks of a project whose last turn is not recorded as
// ended. Records that cannot be read are passed over.
func (s *Store) Unfinished(project string) ([]*Record, error) {
	line, err := s.Queue.Entries()
	var records []*Record
	for _, entry := range line {
		if r, err := s.Load(entry.Task); err == nil && r.Project() == project && r.Turn().Entry == entry && !r.Finished() {
			records = append(records, r)
		}
	}
	return records, err
}

func (s *Store) noticeFile(r *Record) string {
	return s.File(r.ID, fmt.Sprintf("notices-%d.ndjson", len(r.Turns)))
}

// Post leaves a notice for r's latest turn.
func (s *Store) Post(r *Record, n Notice) error {
	n.At = time.Now()
	return appendLine(s.noticeFile(r), text.JSON(n))
}

// Notices returns what was posted for r's latest turn, oldest first.
func (s *Store) Notices(r *Record) ([]Notice, error) {
	data, err := os.ReadFile(s.noticeFile(r))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var notices []Notice
	for line := range bytes.Lines(data) {
		var n Notice
		if json.Unmarshal(line, &n) == nil {
			notices = append(notices, n)
		}
	}
	return notices, err
}
