package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/worktree"
)

// A Batch is the list of a plan's tasks. All else is in their records.
type Batch struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Tasks has each task after those that it depends on.
	Tasks []string `json:"tasks"`
}

// A Membership is a task's part in a batch.
type Membership struct {
	ID          string `json:"id"`
	Size        int    `json:"size"`
	Concurrency int    `json:"concurrency,omitempty"`
	// AttemptOf is shared by the attempts at one task of the plan.
	AttemptOf string `json:"attempt_of,omitempty"`
	// DependsOn has every attempt of the tasks that the plan names.
	DependsOn   []string `json:"depends_on,omitempty"`
	StopOnError bool     `json:"stop_on_error,omitempty"`
}

// A Dependency is another task's change, from the tree Base to the tree Revision.
type Dependency struct {
	Task     string          `json:"task"`
	Base     worktree.TreeID `json:"base"`
	Revision worktree.TreeID `json:"revision"`
}

var batchPattern = regexp.MustCompile(`^batch_[0-9a-f]{8}$`)

// NewBatch returns a batch that is named after its first task.
func NewBatch(tasks []string) Batch {
	return Batch{Version: Version, ID: strings.Replace(tasks[0], "task_", "batch_", 1), Tasks: tasks}
}

// SaveBatch stores a batch for good.
func (s *Store) SaveBatch(b Batch) error { return s.Put(filepath.Join("batches", b.ID), b) }

// LoadBatch reads a batch.
func (s *Store) LoadBatch(id string) (b Batch, err error) {
	if batchPattern.MatchString(id) {
		err = s.Get(filepath.Join("batches", id), &b)
	}
	if !batchPattern.MatchString(id) || errors.Is(err, fs.ErrNotExist) {
		return b, fmt.Errorf("there is no batch %q; list_tasks shows each task's batch_id", text.Line(id, 100))
	}
	return b, err
}

// dropBatch deletes a batch with the last of its tasks.
func (s *Store) dropBatch(id string) {
	b, err := s.LoadBatch(id)
	remains := func(task string) bool {
		_, err := s.LastSaved(task)
		return !errors.Is(err, fs.ErrNotExist)
	}
	if err == nil && !slices.ContainsFunc(b.Tasks, remains) {
		_ = s.Drop(filepath.Join("batches", id))
	}
}
