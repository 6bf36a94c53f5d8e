package store

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/worktree"
)

// IDs returns every task that has a folder.
func (s *Store) IDs() ([]string, error) {
	entries, err := os.ReadDir(s.path("records"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []string
	for _, entry := range entries {
		if IsID(entry.Name()) {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// NewID returns an id that no task has.
func (s *Store) NewID() string {
	for {
		var random [4]byte
		_, _ = rand.Read(random[:])
		id := "task_" + hex.EncodeToString(random[:])
		if _, err := os.Lstat(s.Dir(id)); err != nil {
			return id
		}
	}
}

const recordName = "record.json"

// Load reads a record as it stands. A turn that reads as running may have lost
// its supervisor: readers use supervisor.Settle.
func (s *Store) Load(id string) (*Record, error) {
	file := s.File(id, recordName)
	data, err := os.ReadFile(file)
	if !IsID(id) || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, id)
	} else if err != nil {
		return nil, err
	}
	var r Record
	err = json.Unmarshal(data, &r)
	switch {
	case r.Version > Version:
		return nil, fmt.Errorf("%s has record format %d, and this Coppice reads up to %d: upgrade Coppice", id, r.Version, Version)
	case err == nil && !r.whole(id):
		err = errors.New("fields are missing")
	}
	if err != nil {
		return nil, fmt.Errorf("the record of %s is damaged (%s: %w); any work it saved is under refs/coppice/%s/", id, file, err, id)
	}
	if r.Repo != nil {
		r.Repo.StateDir = s.Config.Home
	}
	if r.Worktree != nil {
		err = s.catchUp(&r)
	}
	return &r, err
}

func (r *Record) whole(id string) bool {
	for _, turn := range r.Turns {
		if turn == nil || turn.Status.Finished() != (turn.Result != nil) {
			return false
		}
	}
	return r.Version > 0 && r.ID == id && len(r.Turns) > 0 && (r.Worktree == nil || r.Repo != nil)
}

// Save replaces a record at once and for good.
func (s *Store) Save(r *Record) error {
	err := os.MkdirAll(s.Dir(r.ID), 0o700)
	if err == nil {
		err = replaceFile(s.File(r.ID, recordName), text.JSON(r))
	}
	if err != nil {
		return fmt.Errorf("save the record of %s: %w", r.ID, err)
	}
	s.Pulse()
	return nil
}

// PulseFile changes with any record, so that one watch can follow them all.
func (s *Store) PulseFile() string { return s.path("pulse") }

// Pulse changes PulseFile.
func (s *Store) Pulse() {
	if f, err := os.OpenFile(s.PulseFile(), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = f.WriteString("\n")
		_ = f.Close()
	}
}

// LastSaved returns when a task's record was last written.
func (s *Store) LastSaved(id string) (time.Time, error) {
	info, err := os.Stat(s.File(id, recordName))
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// Delete removes a task's files. The caller holds its lock.
func (s *Store) Delete(r *Record) error {
	s.dropAliases(r)
	if r.Batch != nil {
		defer s.dropBatch(r.Batch.ID)
	}
	defer s.Pulse()
	// The record goes first: once it has, the task does not exist.
	return errors.Join(
		os.Remove(s.File(r.ID, recordName)), worktree.RemoveAll(s.Dir(r.ID)),
		os.RemoveAll(r.StreamFile), os.RemoveAll(r.TranscriptFile), os.RemoveAll(s.path("locks", r.ID)))
}
