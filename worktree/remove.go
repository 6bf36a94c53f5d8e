package worktree

import (
	"context"
	"path/filepath"
)

// abandon takes away a worktree that was never handed out.
func (r Repo) abandon(ctx context.Context) error {
	return r.remove(context.WithoutCancel(ctx), nil, "", r.trash)
}

// remove is Pool.Remove, with dispose taking the files that are not kept.
func (r Repo) remove(ctx context.Context, keep []string, attic string, dispose func(files string)) (err error) {
	if len(keep) == 0 {
		if attic, err = r.scratch(); err != nil {
			return err
		}
		defer r.trash(attic)
	}
	// Renaming the whole first means that a crash leaves no half-emptied worktree,
	// whose missing files would read as the task's deletions.
	leaving := filepath.Join(attic, "leaving")
	if err := move(r.Root, leaving); err != nil {
		return err
	}
	if err := move(filepath.Join(r.GitDir, "modules"), filepath.Join(attic, "modules")); err != nil {
		return err
	}
	for _, path := range outermost(keep) {
		if _, err := (Repo{Root: leaving}).lstat(path); err != nil {
			continue // a link in the way must not lead the move elsewhere
		}
		if err := move(filepath.Join(leaving, path), filepath.Join(attic, "files", path)); err != nil {
			return err
		}
	}
	dispose(leaving)
	unlock, err := r.lockEntries(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return r.dropEntry(r.Root)
}

// PutBack moves what Pool.Remove kept into a new worktree at the same path.
func (r Repo) PutBack(kept []string, attic string) error {
	if err := move(filepath.Join(attic, "modules"), filepath.Join(r.GitDir, "modules")); err != nil {
		return err
	}
	for _, path := range outermost(kept) {
		// A removal that was cut short left some of it with the rest.
		for _, place := range []string{"leaving", "files"} {
			if err := move(filepath.Join(attic, place, path), r.abs(path)); err != nil {
				return err
			}
		}
	}
	return RemoveAll(attic)
}
