package store

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/mkdir"
)

// ErrNotFound is the error for a task that has no record.
var ErrNotFound = task.Refuse(task.RefusedNotFound, "no such task")

func (s *Store) recordFile(id string) string { return s.File(id, "record.json") }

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

// Get reads a task as it is stored. A turn that reads as running may have lost its supervisor;
// supervisor.Current finds that out.
func (s *Store) Get(id string) (*state.Task, error) {
	t, _, err := s.read(id)
	return t, err
}

func (s *Store) read(id string) (t *state.Task, data []byte, err error) {
	data, err = os.ReadFile(s.recordFile(id))
	if !IsID(id) || errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%w: %s", ErrNotFound, id)
	}
	if err != nil {
		return nil, nil, err
	}
	t, version, err := decode(data)
	if version > recordVersion {
		return nil, nil, fmt.Errorf("%s has record format %d, and this Coppice reads up to %d: upgrade Coppice",
			id, version, recordVersion)
	}
	if err == nil && (version == 0 || t.ID != id) {
		err = errors.New("fields are missing")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the record of %s is damaged (%s: %w); any work that it saved in a worktree is "+
			"at refs/coppice/%s/work", id, s.recordFile(id), err, id)
	}
	err = s.addFulfilledLanding(t)
	s.relocate(t)
	return t, data, err
}

// Deleted reports whether a task's record has gone, alone or with the state folder.
func (s *Store) Deleted(id string) bool { return missing(s.recordFile(id)) }

// Update is the only way to change a task's record. It locks the record, gives change the task as it is
// stored now, and saves and returns the result. If change fails, nothing is saved. Other processes
// wait while change runs, so it must be quick.
//
// A landing cannot wait for this lock or for disk space: FulfilIntent leaves it beside the record, every
// read adds it, and the next Update stores it.
func (s *Store) Update(id string, change func(*state.Task) error) (*state.Task, error) {
	lock := flock.New(s.recordLock(id))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("lock the record of %s: %w", id, err)
	}
	defer func() { _ = lock.Close() }()
	t, stored, err := s.read(id)
	if err != nil {
		return nil, err
	}
	if err := change(t); err != nil {
		return nil, err
	}
	if err := s.write(t, stored); err != nil {
		return nil, err
	}
	return t, nil
}

func (s *Store) recordLock(id string) string { return s.path("locks", id+".record") }

// Create stores a task that has a new id.
func (s *Store) Create(t *state.Task) error {
	if err := mkdir.All(s.Dir(t.ID), 0o700); err != nil {
		return err
	}
	return s.write(t, nil)
}

// write validates a task, replaces its record if that has changed, and wakes the watchers.
func (s *Store) write(t *state.Task, stored []byte) error {
	if err := t.Validate(); err != nil {
		return fmt.Errorf("save the record of %s: %w", t.ID, err)
	}
	data := encode(t)
	if bytes.Equal(data, stored) {
		return nil
	}
	if err := replaceFile(s.recordFile(t.ID), data); err != nil {
		return fmt.Errorf("save the record of %s: %w", t.ID, err)
	}
	s.Pulse()
	return nil
}

// PulseFile changes with any record, so that one watch can follow them all.
func (s *Store) PulseFile() string { return s.path("pulse") }

// Pulse changes PulseFile.
func (s *Store) Pulse() { writeByte(s.PulseFile(), 0) }

// LastSaved returns when a task's record last changed.
func (s *Store) LastSaved(id string) (time.Time, error) {
	info, err := os.Stat(s.recordFile(id))
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// Delete removes a task's files. The caller holds LockTask.
func (s *Store) Delete(t *state.Task) error {
	s.deleteAliases(t)
	if t.Batch != nil {
		defer s.deleteEmptyBatch(t.Batch.ID)
	}
	defer s.Pulse()
	// The record goes first: once it has gone, the task does not exist.
	return errors.Join(os.Remove(s.recordFile(t.ID)), worktree.RemoveAll(s.Dir(t.ID)),
		os.RemoveAll(t.StreamFile), os.RemoveAll(t.TranscriptFile),
		os.RemoveAll(s.path("locks", t.ID)), os.RemoveAll(s.recordLock(t.ID)))
}

// CheckRepo returns an error if a task's repository has been moved or deleted.
func CheckRepo(t *state.Task) error {
	if t.Repo == nil {
		return nil
	}
	if _, err := os.Stat(t.Repo.CommonDir); err != nil {
		return fmt.Errorf("the repository of %s is no longer at %s; the task's work is safe in the state folder, "+
			"so move the repository back, or clone it again in the same place", t.Label(), t.Repo.CommonDir)
	}
	return nil
}
