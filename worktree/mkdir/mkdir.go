// Package mkdir makes folders, without bringing back a state folder that the user has moved or deleted while a
// background process still ran. It imports nothing else of Coppice, and any package may import it.
package mkdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
)

var never atomic.Value

// Never makes All fail from now on where it would have to make dir.
func Never(dir string) { never.Store(filepath.Clean(dir)) }

// All is os.MkdirAll, but for the folder that Never names.
func All(dir string, perm fs.FileMode) error {
	dir = filepath.Clean(dir)
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	} else if dir == never.Load() {
		return &fs.PathError{Op: "find the state folder", Path: dir, Err: fs.ErrNotExist}
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := All(parent, perm); err != nil {
			return err
		}
	}
	err := os.Mkdir(dir, perm)
	if errors.Is(err, fs.ErrExist) {
		if info, statErr := os.Stat(dir); statErr == nil && info.IsDir() {
			return nil // another process was quicker
		}
	}
	return err
}
