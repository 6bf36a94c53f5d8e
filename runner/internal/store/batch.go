package store

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A Batch is the list of a plan's tasks. All else is in their records.
type Batch struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Tasks has each task after those that it depends on.
	Tasks []string `json:"tasks"`
}

var batchPattern = text.Pattern(`^batch_[0-9a-f]{8}$`)

// NewBatch returns a batch that is named after its first task.
func NewBatch(tasks []string) Batch {
	return Batch{Version: Version, ID: strings.Replace(tasks[0], "task_", "batch_", 1), Tasks: tasks}
}

// SaveBatch stores a batch for good.
func (s *Store) SaveBatch(b Batch) error { return s.WriteDocument(filepath.Join("batches", b.ID), b) }

// LoadBatch reads a batch.
func (s *Store) LoadBatch(id string) (b Batch, err error) {
	if batchPattern().MatchString(id) {
		if err := s.ReadDocument(filepath.Join("batches", id), &b); !errors.Is(err, fs.ErrNotExist) {
			return b, err
		}
	}
	return b, task.Refuse(task.RefusedNotFound, "there is no batch %q", text.Line(id, 100)).
		Do(task.ActionList, "", "to see what there is")
}

// deleteEmptyBatch deletes a batch with the last of its tasks.
func (s *Store) deleteEmptyBatch(id string) {
	b, err := s.LoadBatch(id)
	remains := func(task string) bool { return !s.Deleted(task) }
	if err == nil && !slices.ContainsFunc(b.Tasks, remains) {
		_ = s.DeleteDocument(filepath.Join("batches", id))
	}
}
