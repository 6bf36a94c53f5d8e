package disk

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/worktree/mkdir"
)

// Share makes target a hard link to a file that never changes, or else a copy. It leaves an existing target alone.
func Share(source, target string) error {
	if Exists(target) {
		return nil
	}
	if err := mkdir.All(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	if os.Link(source, target) == nil {
		return nil
	}
	partial := target + "." + rand.Text()
	defer os.RemoveAll(partial)
	if err := CopyFile(source, partial); err != nil {
		return err
	}
	return os.Rename(partial, target)
}
