package pool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A Removal says which worktree to remove, and what to save from it.
type Removal struct {
	Worktree worktree.Repo
	// Keep lists the paths that no tree can hold. They move to the folder KeepDir, along with the repositories of
	// the worktree's submodules, for RestoreKept.
	Keep    []string
	KeepDir string
	// Caches lists the folders that a later worktree may reuse.
	Caches []string

	copied bool
}

// CopyKept copies the paths to keep now, so that nothing which runs before the removal can harm them.
func (req *Removal) CopyKept() error {
	r := req.Worktree
	for _, path := range pathset.Outermost(req.Keep) {
		if _, err := r.Lstat(path); disk.IsGone(err) {
			continue
		}
		// The copy gets its name only when it is whole, since a restore lays it over the worktree's own.
		partial := filepath.Join(req.KeepDir, "partial")
		if err := mkdir.All(req.KeepDir, 0o700); err != nil {
			return err
		}
		err := filepath.WalkDir(r.Abs(path), func(source string, _ fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			return disk.CopyEntry(source, partial+strings.TrimPrefix(source, r.Abs(path)))
		})
		if err != nil {
			return fmt.Errorf("keep %s: %w", path, errors.Join(err, worktree.RemoveAll(partial)))
		}
		if err := Move(partial, filepath.Join(req.KeepDir, "files", path)); err != nil {
			return fmt.Errorf("keep %s: %w", path, err)
		}
	}
	req.copied = true
	return nil
}

// Remove takes away a worktree that Add made, which the caller has snapshotted. The files that are not kept go back
// to the pool if it has room, or else to the trash. If anything cannot be kept, the worktree stays as it was.
func (p Pool) Remove(ctx context.Context, req Removal) (err error) {
	r, lentDir := req.Worktree, p.lentDir(req.Worktree.Root)
	defer p.trash(lentDir)
	if len(req.Keep) == 0 {
		if req.KeepDir, err = disk.Scratch(r.StateDir); err != nil {
			return err
		}
		defer p.trash(req.KeepDir)
	}
	leaving := worktree.Repo{Root: filepath.Join(req.KeepDir, "leaving")}
	if err := moveOut(req, leaving); err != nil {
		return err
	}
	worktree.Unprotect(leaving.Root)
	p.saveCaches(leaving.Root, req.Caches)
	hasRoom := len(p.folders(ready))+len(p.folders(used)) < p.capacity()
	if hasRoom && os.Rename(leaving.Root, filepath.Join(lentDir, "files")) == nil {
		_ = os.Rename(lentDir, p.newName(used))
	}
	p.trash(leaving.Root)
	return r.Unregister(ctx)
}

// moveOut renames the worktree to leaving, and takes from it what is to be kept. It does all of that or nothing.
func moveOut(req Removal, leaving worktree.Repo) (err error) {
	var done [][2]string
	step := func(source, target string) error {
		if err := Move(source, target); err != nil {
			return err
		}
		done = append(done, [2]string{source, target})
		return nil
	}
	defer func() {
		for i := len(done) - 1; i >= 0 && err != nil; i-- {
			if undoErr := Move(done[i][1], done[i][0]); undoErr != nil {
				err = errors.Join(err, undoErr) // RestoreKept finds the rest
				return
			}
		}
	}()
	// The submodules' repositories go first: once the worktree has gone, so may its git folder.
	if len(req.Keep) > 0 {
		if err := step(filepath.Join(req.Worktree.GitDir, "modules"), filepath.Join(req.KeepDir, "modules")); err != nil {
			return err
		}
	}
	// If a crash left the worktree half emptied, the missing files would look like the task's deletions.
	if err := step(req.Worktree.Root, leaving.Root); err != nil {
		return err
	}
	for _, path := range pathset.Outermost(req.Keep) {
		if _, err := leaving.Lstat(path); disk.IsGone(err) || req.copied {
			continue // a path behind a link counts as gone, since that could lead out of the worktree
		}
		if err := step(leaving.Abs(path), filepath.Join(req.KeepDir, "files", path)); err != nil {
			return fmt.Errorf("keep %s: %w", path, err)
		}
	}
	return nil
}

// abandon removes a worktree that Add could not finish. Its files do not go back to the pool.
func (p Pool) abandon(ctx context.Context, added worktree.Repo) error {
	p.Size = 0
	return p.Remove(context.WithoutCancel(ctx), Removal{Worktree: added})
}

// keptPlaces returns where the kept files are. If a removal was cut short, some are still in "leaving".
func keptPlaces(keepDir string) []worktree.Repo {
	return []worktree.Repo{{Root: filepath.Join(keepDir, "leaving")}, {Root: filepath.Join(keepDir, "files")}}
}

// eachKept calls do with each of the paths that is in keepDir, and with where it is.
func eachKept(kept []string, keepDir string, do func(path, file string) error) error {
	for _, path := range pathset.Outermost(kept) {
		for _, place := range keptPlaces(keepDir) {
			if _, err := place.Lstat(path); disk.IsGone(err) {
				continue
			}
			if err := do(path, place.Abs(path)); err != nil {
				return err
			}
		}
	}
	return nil
}

// RestoreKept moves what Remove kept into a new worktree at the same path, over what that has been given. kept
// lists the paths of Removal.Keep, or folders that hold them.
func RestoreKept(r worktree.Repo, kept []string, keepDir string) error {
	if err := Move(filepath.Join(keepDir, "modules"), filepath.Join(r.GitDir, "modules")); err != nil {
		return err
	}
	err := eachKept(kept, keepDir, func(path, file string) error {
		for parent := range pathset.Ancestors(path) {
			// A link in place of a folder could lead out of the worktree.
			if info, err := os.Lstat(r.Abs(parent)); err == nil && !info.IsDir() {
				if err := worktree.RemoveFromFolder(r.Abs(parent)); err != nil {
					return err
				}
			}
		}
		return moveOver(file, r.Abs(path))
	})
	if err != nil {
		return err
	}
	return worktree.RemoveAll(keepDir)
}

// SizeOfKept adds up some of the files that Remove kept.
func SizeOfKept(kept []string, keepDir string) (size int64) {
	_ = eachKept(kept, keepDir, func(_, file string) error {
		size += worktree.SizeOf(file, -1)
		return nil
	})
	return size
}

// DropKept deletes some of the files that Remove kept.
func DropKept(kept []string, keepDir string) error {
	return eachKept(kept, keepDir, func(_, file string) error { return worktree.RemoveFromFolder(file) })
}
