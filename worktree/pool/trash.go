package pool

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/worktree"
)

func trashDir(stateDir string) string { return filepath.Join(stateDir, "trash") }

// trash gets path out of the way quickly: it deletes a small folder, and leaves a large one for EmptyTrash.
func (p Pool) trash(path string) {
	const few = 500
	entries := 0
	_ = filepath.WalkDir(path, func(string, fs.DirEntry, error) error {
		entries++
		if entries > few {
			return fs.SkipAll
		}
		return nil
	})
	if entries <= few || Move(path, filepath.Join(trashDir(p.Repo.StateDir), rand.Text())) != nil {
		_ = worktree.RemoveAll(path)
	}
}

// EmptyTrash deletes the large folders that were removed. Several processes may call it at once.
func EmptyTrash(stateDir string) {
	entries, _ := os.ReadDir(trashDir(stateDir))
	for _, entry := range entries {
		_ = worktree.RemoveAll(filepath.Join(trashDir(stateDir), entry.Name()))
	}
}
