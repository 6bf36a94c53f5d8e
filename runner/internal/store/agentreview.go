package store

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/task"
)

type storedReview struct {
	Version     int              `json:"version"`
	AgentReview task.AgentReview `json:"opinion"`
}

func reviewsOf(id string) string { return filepath.Join("records", id, "reviews") }

// SaveReview stores a review with the task that it is about, unless that has gone.
func (s *Store) SaveReview(id string, o task.AgentReview) error {
	if _, err := s.LastSaved(id); err != nil {
		return err
	}
	now := time.Now()
	defer s.Pulse()
	defer func() { _ = os.Chtimes(s.Dir(id), now, now) }() // a monitor goes by the folder's time
	return s.WriteDocument(filepath.Join(reviewsOf(id), fmt.Sprint(now.UnixNano())), storedReview{Version, o})
}

// CountReviews returns how many reviews a task has.
func (s *Store) CountReviews(id string) int { return len(s.Documents(reviewsOf(id))) }

// Reviews returns the reviews of a task, newest first.
func (s *Store) Reviews(id string) (reviews []task.AgentReview, err error) {
	for _, name := range slices.Backward(s.Documents(reviewsOf(id))) {
		var kept storedReview
		if readErr := s.ReadDocument(name, &kept); readErr == nil {
			reviews = append(reviews, kept.AgentReview)
		} else {
			err = readErr
		}
	}
	return reviews, err
}
