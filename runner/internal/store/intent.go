package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// An Intent is a landing that has begun. A repository has at most one, on disk for just as long
// as its files may be half written. Package landing says how it is used.
type Intent struct {
	Version int    `json:"version"`
	Task    string `json:"task"`
	// Index is the landing's place among the task's.
	Index int `json:"index"`
	// Mark finds the git processes of a merge that was killed.
	Mark string `json:"mark"`
	// Stage names the checkout's worktree.Stage. Without one, the files were written straight to the checkout.
	Stage   string        `json:"stage,omitempty"`
	Landing state.Landing `json:"landing"`
}

func (s *Store) intentFile(repo worktree.Repo) string {
	return s.path("locks", digest(repo.CommonDir)+".intent")
}

func (s *Store) fulfilledFile(id string) string { return s.File(id, "landed.json") }

// HasIntent reports whether a landing is under way in repo, or was cut short.
func (s *Store) HasIntent(repo worktree.Repo) bool {
	_, err := os.Lstat(s.intentFile(repo))
	return err == nil
}

// Intent returns repo's unfinished landing, or nil.
func (s *Store) Intent(repo worktree.Repo) (*Intent, error) { return readIntent(s.intentFile(repo)) }

// SaveIntent records a landing before it changes anything.
func (s *Store) SaveIntent(intent Intent) error {
	intent.Version = Version
	return replaceFile(s.intentFile(intent.Landing.Checkout), text.JSON(intent))
}

// AbandonIntent forgets a landing that changed nothing, or was rolled back.
func (s *Store) AbandonIntent(intent Intent) error {
	return os.Remove(s.intentFile(intent.Landing.Checkout))
}

// FulfilIntent moves a finished landing into its task's folder, and from then on Get and Update
// count it. One rename needs neither a lock nor disk space, so a landing cannot go unrecorded.
func (s *Store) FulfilIntent(intent Intent) error {
	if _, err := os.Stat(s.Dir(intent.Task)); errors.Is(err, fs.ErrNotExist) {
		return s.AbandonIntent(intent)
	}
	file := s.intentFile(intent.Landing.Checkout)
	defer syncDir(filepath.Dir(file))
	if err := os.Rename(file, s.fulfilledFile(intent.Task)); err != nil {
		return err
	}
	writeByte(s.landingCountFile(intent.Landing.Checkout), os.O_APPEND)
	return nil
}

func (s *Store) landingCountFile(repo worktree.Repo) string {
	return s.path("locks", digest(repo.CommonDir)+".landings")
}

// LandingCount rises with each landing in repo.
func (s *Store) LandingCount(repo worktree.Repo) int64 { return length(s.landingCountFile(repo)) }

// addFulfilledLanding adds a landing that was fulfilled after the record was last written.
func (s *Store) addFulfilledLanding(t *state.Task) error {
	intent, err := readIntent(s.fulfilledFile(t.ID))
	switch {
	case intent == nil:
	case t.Worktree == nil:
		t.AddTurnUndo(intent.Landing)
	case intent.Index == len(t.Worktree.Landings):
		t.Worktree.AddLanding(intent.Landing)
	}
	return err
}

func readIntent(path string) (*Intent, error) {
	var intent Intent
	switch err := readDocument(path, &intent); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &intent, nil
}
