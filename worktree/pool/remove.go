package pool

import (
	"context"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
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
}

// Remove takes away a worktree that Add made, which the caller has snapshotted. The files that are not kept go back
// to the pool if it has room, or else to the trash.
func (p Pool) Remove(ctx context.Context, req Removal) (err error) {
	r, lentDir := req.Worktree, p.lentDir(req.Worktree.Root)
	defer p.trash(lentDir)
	if len(req.Keep) == 0 {
		if req.KeepDir, err = disk.Scratch(r.StateDir); err != nil {
			return err
		}
		defer p.trash(req.KeepDir)
	}
	// Rename the whole worktree first. If a crash left it half emptied, the missing files would look like the
	// task's deletions.
	leaving := worktree.Repo{Root: filepath.Join(req.KeepDir, "leaving")}
	if err := move(r.Root, leaving.Root); err != nil {
		return err
	}
	if err := move(filepath.Join(r.GitDir, "modules"), filepath.Join(req.KeepDir, "modules")); err != nil {
		return err
	}
	for _, path := range pathset.Outermost(req.Keep) {
		if _, err := leaving.Lstat(path); err != nil {
			continue // it is gone, or behind a link that could lead out of the worktree
		}
		if err := move(leaving.Abs(path), filepath.Join(req.KeepDir, "files", path)); err != nil {
			return err
		}
	}
	p.saveCaches(leaving.Root, req.Caches)
	hasRoom := len(p.folders(ready))+len(p.folders(used)) < p.capacity()
	if hasRoom && os.Rename(leaving.Root, filepath.Join(lentDir, "files")) == nil {
		_ = os.Rename(lentDir, p.newName(used))
	}
	p.trash(leaving.Root)
	return r.Unregister(ctx)
}

// abandon removes a worktree that Add could not finish. Its files do not go back to the pool.
func (p Pool) abandon(ctx context.Context, added worktree.Repo) error {
	p.Size = 0
	return p.Remove(context.WithoutCancel(ctx), Removal{Worktree: added})
}

// RestoreKept moves what Remove kept into a new worktree at the same path.
func RestoreKept(r worktree.Repo, kept []string, keepDir string) error {
	if err := move(filepath.Join(keepDir, "modules"), filepath.Join(r.GitDir, "modules")); err != nil {
		return err
	}
	for _, path := range pathset.Outermost(kept) {
		// If the removal was cut short, some paths are still in "leaving".
		for _, place := range []string{"leaving", "files"} {
			if err := move(filepath.Join(keepDir, place, path), r.Abs(path)); err != nil {
				return err
			}
		}
	}
	return worktree.RemoveAll(keepDir)
}

// move renames source, if it is there, in place of whatever is at target.
func move(source, target string) error {
	if !disk.Exists(source) {
		return nil
	}
	if err := worktree.RemoveAll(target); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	return os.Rename(source, target)
}
