package store

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A document is a small JSON file in the state folder that is no task's record. It is
// named by its path from there, without the extension, and has a field version.

// WriteDocument replaces a document at once and for good.
func (s *Store) WriteDocument(name string, document any) error {
	file := s.path(name + ".json")
	if err := mkdir.All(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return replaceFile(file, text.JSON(document))
}

// ReadDocument reads a document.
func (s *Store) ReadDocument(name string, document any) error {
	return readDocument(s.path(name+".json"), document)
}

func readDocument(path string, document any) error { return readDocumentUpTo(Version, path, document) }

func readDocumentUpTo(version int, path string, document any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var header struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(data, &header) == nil && header.Version > version {
		return fmt.Errorf("read %s: a newer Coppice wrote it; upgrade", path)
	}
	if err := json.Unmarshal(data, document); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

// DeleteDocument deletes a document, if it is there.
func (s *Store) DeleteDocument(name string) error { return os.RemoveAll(s.path(name + ".json")) }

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
