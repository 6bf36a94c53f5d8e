package store

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/state"
)

type storedPublication struct {
	Version int `json:"version"`
	state.Publication
}

const publications = "publications"

// LockPublication gives one process at a time the right to change a publication.
func (s *Store) LockPublication(ctx context.Context, id string) (unlock func(), err error) {
	return s.lock(ctx, "publication-"+id)
}

// Publication returns nil if there is none with this id, which may be "".
func (s *Store) Publication(id string) (*state.Publication, error) {
	var stored storedPublication
	if id == "" {
		return nil, nil
	} else if err := s.ReadDocument(filepath.Join(publications, id), &stored); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stored.Repo.StateDir = s.Config.Home
	return &stored.Publication, nil
}

// Publications returns the ids of all.
func (s *Store) Publications() (ids []string) {
	for _, name := range s.Documents(publications) {
		ids = append(ids, filepath.Base(name))
	}
	return ids
}

// SavePublication replaces one, whose lock is held.
func (s *Store) SavePublication(p *state.Publication) error {
	return s.WriteDocument(filepath.Join(publications, p.ID), storedPublication{Version, *p})
}

// DeletePublication deletes one, whose lock is held.
func (s *Store) DeletePublication(id string) error {
	return s.DeleteDocument(filepath.Join(publications, id))
}
