// Package store keeps task records in the state folder, where every process
// finds them. docs/reliability.md describes the layout.
package store

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/worktree"
)

// ErrNotFound is the error for a task that has no record.
var ErrNotFound = errors.New("no such task")

// A Store is the state folder, with the settings of the process that opened it.
type Store struct {
	Config config.Config
	Queue  queue.Queue
}

// New touches nothing: Init makes the folders when there is something to keep.
func New(c config.Config) *Store {
	// git reports resolved paths, and they are compared with ours.
	c.Home, c.Transcripts = config.Resolve(c.Home), config.Resolve(c.Transcripts)
	return &Store{Config: c, Queue: queue.Queue{Dir: filepath.Join(c.Home, "queue")}}
}

// Init makes the state folder.
func (s *Store) Init() error {
	_, err := os.Stat(s.Config.Home)
	fresh := err != nil
	for _, dir := range []string{s.Config.Transcripts, s.Queue.Dir, s.path("records"), s.path("aliases"), s.path("locks")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return fmt.Errorf("cannot write the state folder (COPPICE_HOME): %w", err)
		}
	}
	if fresh {
		// Some people keep their whole home folder in git.
		return os.WriteFile(s.path(".gitignore"), []byte("*\n"), 0o600)
	}
	return nil
}

func (s *Store) path(names ...string) string {
	return filepath.Join(append([]string{s.Config.Home}, names...)...)
}

// Dir is the folder of a task's record and its other private files.
func (s *Store) Dir(id string) string { return s.path("records", id) }

// File is one of a task's private files.
func (s *Store) File(id, name string) string { return s.path("records", id, name) }

// WorktreePath is where a task's worktree goes.
func (s *Store) WorktreePath(repo worktree.Repo, id string) string {
	return s.path("worktrees", digest(repo.CommonDir)[:8], id)
}

// IsWorktree reports whether path is where Coppice puts a worktree.
func (s *Store) IsWorktree(path string) bool {
	return filepath.Dir(filepath.Dir(path)) == s.path("worktrees")
}

// Pool returns a repository's pool of spare worktrees.
func (s *Store) Pool(repo worktree.Repo) worktree.Pool {
	return worktree.Pool{Repo: repo, Size: s.Config.PoolSize, MaxBytes: int64(s.Config.PoolMaxMB) << 20}
}

// TrustFile holds the commands that the user trusts in a repository.
func (s *Store) TrustFile(repo worktree.Repo) string { return s.path("trust", digest(repo.CommonDir)) }

var idPattern = regexp.MustCompile(`^task_[0-9a-f]{8}$`)

// IsID reports whether s has the form of a task id.
func IsID(s string) bool { return idPattern.MatchString(s) }

// TranscriptID returns the task that a transcript's file name belongs to.
func TranscriptID(name string) (id string, ok bool) {
	id, extension, _ := strings.Cut(name, ".")
	return id, IsID(id) && (extension == "stream" || extension == "ndjson")
}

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

// SweepScratch deletes unused pools, the trash, and what killed processes left in the
// scratch folder. Nothing that is in use stays there for more than moments.
func (s *Store) SweepScratch() {
	worktree.ExpirePools(s.Config.Home, 3*24*time.Hour)
	worktree.EmptyTrash(s.Config.Home)
	entries, _ := os.ReadDir(s.path("tmp"))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = worktree.RemoveAll(s.path("tmp", entry.Name()))
		}
	}
}

// Transcript returns the paths of a task's transcript.
func (s *Store) Transcript(r *Record) transcript.Files {
	return transcript.Files{Stream: r.StreamFile, Events: r.TranscriptFile, Progress: s.File(r.ID, "progress.json")}
}
