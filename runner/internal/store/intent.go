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
	// Stack is set if several tasks land in one move of a branch, and has each one's part, bottom first. Landing is
	// then the whole move, and Task the top one.
	Stack []Part `json:"stack,omitempty"`
}

// A Part is what one task's record gains when an intent is fulfilled.
type Part struct {
	Task    string        `json:"task"`
	Index   int           `json:"index"`
	Landing state.Landing `json:"landing"`
}

// stackVersion is the format of an intent with a Stack, which an older build would take for one task's.
const stackVersion = 2

// Parts returns the part of each task that lands.
func (i Intent) Parts() []Part {
	if len(i.Stack) > 0 {
		return i.Stack
	}
	return []Part{{Task: i.Task, Index: i.Index, Landing: i.Landing}}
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
	if intent.Version = Version; len(intent.Stack) > 0 {
		intent.Version = stackVersion
	}
	return replaceFile(s.intentFile(intent.Landing.Checkout), text.JSON(intent))
}

// AbandonIntent forgets a landing that changed nothing, or was rolled back.
func (s *Store) AbandonIntent(intent Intent) error {
	return os.Remove(s.intentFile(intent.Landing.Checkout))
}

// FulfilIntent moves a finished landing into its task's folder, and from then on Get and Update
// count it. One rename needs neither a lock nor disk space, so a landing cannot go unrecorded.
func (s *Store) FulfilIntent(intent Intent) error {
	if len(intent.Stack) > 0 {
		return s.fulfilStack(intent)
	}
	if missing(s.Dir(intent.Task)) {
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

// fulfilStack gives each task its part. The intent stays until all have theirs, so after a kill or a failure the next
// command does this again, and Index keeps a part from counting twice.
func (s *Store) fulfilStack(intent Intent) error {
	for _, part := range intent.Stack {
		if missing(s.Dir(part.Task)) {
			continue
		}
		own := Intent{Version: Version, Task: part.Task, Index: part.Index, Landing: part.Landing}
		if err := replaceFile(s.fulfilledFile(part.Task), text.JSON(own)); err != nil {
			return err
		}
	}
	file := s.intentFile(intent.Landing.Checkout)
	defer syncDir(filepath.Dir(file))
	if err := os.Remove(file); err != nil {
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
	switch err := readDocumentUpTo(stackVersion, path, &intent); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &intent, nil
}
