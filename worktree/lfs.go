package worktree

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/mkdir"
)

// git-lfs keeps content beside git's objects, in a store of each git folder's own. A task's is separate from the
// user's, since git lfs prune there would not know what the user's stash needs.

// lfsFiles lists the content in a git-lfs store.
func lfsFiles(store string) []string {
	files, _ := fs.Glob(os.DirFS(store), "objects/*/*/*")
	return files
}

// usersLFSStore returns the user's store.
func (r Repo) usersLFSStore(ctx context.Context) (string, error) {
	storage, err := r.Shared().Direct().Lookup(ctx, "config", "lfs.storage")
	if filepath.IsAbs(storage) {
		return storage, err
	}
	return filepath.Join(r.CommonDir, cmp.Or(storage, "lfs")), err
}

// lendLFSFiles links the user's content into a worktree's store.
func (r Repo) lendLFSFiles(ctx context.Context) error {
	users, err := r.usersLFSStore(ctx)
	if err != nil {
		return err
	}
	for _, file := range lfsFiles(users) {
		source, target := filepath.Join(users, file), filepath.Join(r.privateDir(), "lfs", file)
		if err := mkdir.All(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		if os.Link(source, target) != nil {
			_ = os.Symlink(source, target) // it is there already, or on another disk
		}
	}
	return nil
}

// keepLFSFiles puts in the archive the content that only a worktree's store has.
func (r Repo) keepLFSFiles(ctx context.Context) error {
	return r.shareLFSFiles(ctx, filepath.Join(r.privateDir(), "lfs"), r.archive().path("lfs"))
}

// shareLFSFiles copies the content of one store that the user lacks into another, or with "" into the user's.
func (r Repo) shareLFSFiles(ctx context.Context, from, to string) error {
	files := lfsFiles(from)
	if len(files) == 0 {
		return nil
	}
	users, err := r.usersLFSStore(ctx)
	if err != nil {
		return err
	}
	for _, file := range files {
		source := filepath.Join(from, file)
		if disk.Exists(filepath.Join(users, file)) || isSymlink(source) {
			continue
		}
		if err := disk.Share(source, filepath.Join(cmp.Or(to, users), file)); err != nil {
			return err
		}
	}
	return nil
}
