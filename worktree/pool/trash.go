package pool

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/worktree/internal/disk"
)

func trashDir(stateDir string) string { return filepath.Join(stateDir, "trash") }

// trash makes path go at once. What is small is simply deleted.
func trash(stateDir, path string) {
	const few = 500
	entries := 0
	_ = filepath.WalkDir(path, func(string, fs.DirEntry, error) error {
		entries++
		if entries > few {
			return fs.SkipAll
		}
		return nil
	})
	if entries <= few || disk.Move(path, filepath.Join(trashDir(stateDir), rand.Text())) != nil {
		_ = disk.RemoveAll(path)
	}
}

// EmptyTrash deletes what was removed. Several processes may call it at once.
func EmptyTrash(stateDir string) {
	entries, _ := os.ReadDir(trashDir(stateDir))
	for _, entry := range entries {
		_ = disk.RemoveAll(filepath.Join(trashDir(stateDir), entry.Name()))
	}
}
