package pool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/mkdir"
)

// Move renames source, if it is there, in place of whatever is at target. Read-only folders do not stop it, and
// stay read-only.
func Move(source, target string) error {
	info, err := os.Lstat(source)
	if disk.IsGone(err) {
		return nil
	} else if err != nil {
		return err
	}
	if err := makeFolder(filepath.Dir(target)); err != nil {
		return err
	}
	defer worktree.Unprotect(filepath.Dir(source))()
	defer worktree.Unprotect(filepath.Dir(target))()
	if err := worktree.RemoveAll(target); err != nil {
		return err
	}
	protect := worktree.Unprotect(source) // a folder that gets a new parent is written to
	if err = os.Rename(source, target); errors.Is(err, syscall.EXDEV) {
		err = moveAcross(source, target)
	}
	if err != nil {
		protect()
	} else if info.IsDir() && info.Mode().Perm()&0o700 != 0o700 {
		_ = os.Chmod(target, info.Mode())
	}
	return err
}

// makeFolder is mkdir.All that gets through read-only folders.
func makeFolder(dir string) error {
	if disk.Exists(dir) || dir == filepath.Dir(dir) {
		return nil
	}
	if err := makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	defer worktree.Unprotect(filepath.Dir(dir))()
	return mkdir.All(dir, 0o777)
}

// moveAcross moves to another file system. Whenever it is killed, each of the two paths is whole or absent, and
// at least one is whole.
func moveAcross(source, target string) error {
	partial, moved := target+".coppice-partial", source+".coppice-moved"
	if err := errors.Join(worktree.RemoveAll(partial), worktree.RemoveAll(moved)); err != nil {
		return err
	}
	err := filepath.WalkDir(source, func(file string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return copyDurably(file, partial+file[len(source):])
	})
	if err != nil {
		return errors.Join(err, worktree.RemoveAll(partial))
	}
	if err := os.Rename(partial, target); err != nil {
		return err
	}
	if err := os.Rename(source, moved); err != nil {
		return err
	}
	_ = worktree.RemoveAll(moved)
	return nil
}

func copyDurably(source, target string) error {
	if err := disk.CopyEntry(source, target); err != nil {
		return err
	}
	info, err := os.Lstat(source)
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if disk.StampOf(target).Size != info.Size() {
		return fmt.Errorf("%s changed while it was being copied", source)
	}
	copied, err := os.Open(target)
	if err != nil {
		return err
	}
	return errors.Join(copied.Sync(), copied.Close())
}

// moveOver is Move, but where both are folders it leaves what only target has. A repository is never mixed with
// another folder.
func moveOver(source, target string) error {
	if !isPlainFolder(source) || !isPlainFolder(target) {
		return Move(source, target)
	}
	defer worktree.Unprotect(source)()
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := moveOver(filepath.Join(source, entry.Name()), filepath.Join(target, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func isPlainFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && !disk.Exists(filepath.Join(path, ".git"))
}
