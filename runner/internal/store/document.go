package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/internal/text"
)

// A document is a small JSON file in the state folder that is no task's record. It is
// named by its path from there, without the extension, and has a field version.

// Put replaces a document at once and for good.
func (s *Store) Put(name string, document any) error {
	file := s.path(name + ".json")
	return cmp.Or(os.MkdirAll(filepath.Dir(file), 0o700), replaceFile(file, text.JSON(document)))
}

// Get reads a document.
func (s *Store) Get(name string, document any) error {
	return readDocument(s.path(name+".json"), document)
}

func readDocument(path string, document any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var header struct {
		Version int `json:"version"`
	}
	err = json.Unmarshal(data, &header)
	if header.Version > Version {
		err = errors.New("a newer Coppice wrote it; upgrade")
	}
	if err := cmp.Or(err, json.Unmarshal(data, document)); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

// Drop deletes a document, if it is there.
func (s *Store) Drop(name string) error { return os.RemoveAll(s.path(name + ".json")) }

// Documents names those in a folder, in order.
func (s *Store) Documents(folder string) (names []string) {
	entries, _ := os.ReadDir(s.path(folder))
	for _, entry := range entries {
		if name, isDocument := strings.CutSuffix(entry.Name(), ".json"); isDocument {
			names = append(names, filepath.Join(folder, name))
		}
	}
	return names
}
