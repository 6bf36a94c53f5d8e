package store

import (
	"path/filepath"

	"github.com/coppice/coppice/worktree"
)

// A storedRevision is named after a tree that a diff has shown, and that no turn ended with.
type storedRevision struct {
	Version int             `json:"version"`
	Base    worktree.TreeID `json:"base"`
}

func revisionsOf(id string) string { return filepath.Join("records", id, "revisions") }

// SaveRevision notes the pending base with which a revision was first shown, unless its task has gone.
func (s *Store) SaveRevision(id string, revision, base worktree.TreeID) error {
	if _, err := s.RevisionBase(id, revision); err == nil {
		return nil
	}
	if _, err := s.LastSaved(id); err != nil {
		return err
	}
	return s.WriteDocument(filepath.Join(revisionsOf(id), string(revision)), storedRevision{Version, base})
}

// Revisions returns those that were saved.
func (s *Store) Revisions(id string) (revisions []worktree.TreeID) {
	for _, name := range s.Documents(revisionsOf(id)) {
		revisions = append(revisions, worktree.TreeID(filepath.Base(name)))
	}
	return revisions
}

// RevisionBase returns the base of a revision that was saved.
func (s *Store) RevisionBase(id string, revision worktree.TreeID) (worktree.TreeID, error) {
	var stored storedRevision
	err := s.ReadDocument(filepath.Join(revisionsOf(id), string(revision)), &stored)
	return stored.Base, err
}
