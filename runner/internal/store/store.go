// Package store keeps task records in the state folder, where every process
// finds them. docs/reliability.md describes the layout. Update is the only way to change one.
//
// It may import state, config, queue, transcript, text and the worktree packages.
package store

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/queue"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/mkdir"
	"github.com/coppice/coppice/worktree/pool"
)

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
	fresh := s.isFresh()
	for _, dir := range s.sharedFolders() {
		if err := mkdir.All(dir, 0o700); err != nil {
			return fmt.Errorf("cannot write the state folder (COPPICE_HOME): %w", err)
		}
	}
	if fresh {
		// Some people keep their whole home folder in git.
		return os.WriteFile(s.path(".gitignore"), []byte("*\n"), 0o600)
	}
	return nil
}

func (s *Store) sharedFolders() []string {
	return []string{s.Config.Transcripts, s.Queue.Dir, s.path("records"), s.path("aliases"), s.path("locks")}
}

// isFresh reports whether the state folder is missing, or has only what a lock, a snapshot,
// a probe or a sweep makes before Init. A folder with the user's files is not ours to hide.
func (s *Store) isFresh() bool {
	entries, _ := os.ReadDir(s.Config.Home)
	return !slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return !slices.Contains([]string{"locks", "tmp", "archive", "manifests", "cache", "index", "index.sum"}, e.Name())
	})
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
func (s *Store) Pool(repo worktree.Repo) pool.Pool {
	return pool.Pool{Repo: repo, Size: s.Config.PoolSize, MaxBytes: int64(s.Config.PoolMaxMB) << 20}
}

// TrustFile holds what the user trusts in a project, as Task.Project names it.
func (s *Store) TrustFile(project string) string { return s.path("trust", digest(project)) }

// SweepScratch deletes unused pools and manifests, the trash, and what killed processes left in the
// scratch folder. Nothing that is in use stays there for more than moments.
func (s *Store) SweepScratch() {
	pool.ExpireUnused(s.Config.Home, 3*24*time.Hour)
	pool.EmptyTrash(s.Config.Home)
	for folder, unused := range map[string]time.Duration{"tmp": time.Hour, "manifests": 3 * 24 * time.Hour} {
		entries, _ := os.ReadDir(s.path(folder))
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > unused {
				_ = worktree.RemoveAll(s.path(folder, entry.Name()))
			}
		}
	}
}

// Transcript returns the paths of a task's transcript.
func (s *Store) Transcript(t *state.Task) transcript.Files {
	return transcript.Files{Stream: t.StreamFile, Events: t.TranscriptFile, Progress: s.File(t.ID, "progress.json")}
}

// OpenTranscript opens a task's transcript for appending. The writer can be used even if that fails.
func (s *Store) OpenTranscript(t *state.Task) (*transcript.Writer, error) {
	dirErr := mkdir.All(filepath.Dir(t.StreamFile), 0o700)
	log, err := transcript.Open(s.Transcript(t))
	return log, cmp.Or(dirErr, err)
}
