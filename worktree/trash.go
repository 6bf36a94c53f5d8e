package worktree

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
)

func trashDir(stateDir string) string { return filepath.Join(stateDir, "trash") }

// trash makes path go at once. What is small is simply deleted.
func (r Repo) trash(path string) {
	const few = 500
	entries := 0
	_ = filepath.WalkDir(path, func(string, fs.DirEntry, error) error {
		entries++
		if entries > few {
			return fs.SkipAll
		}
		return nil
	})
	if entries <= few || move(path, filepath.Join(trashDir(r.StateDir), rand.Text())) != nil {
		_ = RemoveAll(path)
	}
}

// EmptyTrash deletes what was removed. Several processes may call it at once.
func EmptyTrash(stateDir string) {
	entries, _ := os.ReadDir(trashDir(stateDir))
	for _, entry := range entries {
		_ = RemoveAll(filepath.Join(trashDir(stateDir), entry.Name()))
	}
}
