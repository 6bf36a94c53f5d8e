package store

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// A job's id is that of its first task, a dot and a random part. Its files are in that task's folder, and so are
// deleted with the task. Package detached says how they are used.

// JobDir is the folder of a job's files.
func (s *Store) JobDir(jobID string) string {
	taskID, random, _ := strings.Cut(jobID, ".")
	return filepath.Join(s.File(taskID, "jobs"), random)
}

// JobPipe is the named pipe that a job has until it ends.
func (s *Store) JobPipe(jobID string) string { return s.path("jobs", jobID) }

// UnfinishedJobs returns the ids of the jobs that have a pipe.
func (s *Store) UnfinishedJobs() (ids []string) {
	entries, _ := os.ReadDir(s.path("jobs"))
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	return ids
}

// LatestJob returns the id of the last job that was started for a task, or "".
func (s *Store) LatestJob(taskID string) string {
	id, _ := os.ReadFile(s.File(taskID, "job"))
	return string(id)
}

// SetLatestJob is called with LockJobs held.
func (s *Store) SetLatestJob(taskID, jobID string) error {
	return ReplaceUnsynced(s.File(taskID, "job"), []byte(jobID))
}

// WakeWatchers wakes those of a task whose record has not changed.
func (s *Store) WakeWatchers(taskID string) { writeByte(s.File(taskID, "pulse"), 0) }

// LockJobs lets one process at a time record a new job. No other lock is taken while it is held.
func (s *Store) LockJobs(ctx context.Context) (unlock func(), err error) { return s.lock(ctx, "jobs") }

// ReplaceUnsynced leaves readers the old content or the new, but a power cut can leave neither. A file must have
// one writer at a time.
func ReplaceUnsynced(path string, data []byte) error {
	draft := filepath.Join(filepath.Dir(path), ".tmp-"+filepath.Base(path))
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
