package store

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/task"
)

type keptOpinion struct {
	Version int          `json:"version"`
	Opinion task.Opinion `json:"opinion"`
}

func opinionsOf(id string) string { return filepath.Join("records", id, "reviews") }

// KeepOpinion stores a review with the task that it is about, unless that has gone.
func (s *Store) KeepOpinion(id string, o task.Opinion) error {
	if _, err := s.LastSaved(id); err != nil {
		return err
	}
	return s.WriteDocument(filepath.Join(opinionsOf(id), fmt.Sprint(time.Now().UnixNano())), keptOpinion{Version, o})
}

// Opinions returns the reviews of a task, newest first.
func (s *Store) Opinions(id string) (opinions []task.Opinion, err error) {
	for _, name := range slices.Backward(s.Documents(opinionsOf(id))) {
		var kept keptOpinion
		if readErr := s.ReadDocument(name, &kept); readErr == nil {
			opinions = append(opinions, kept.Opinion)
		} else {
			err = readErr
		}
	}
	return opinions, err
}
