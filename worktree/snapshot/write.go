package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// Write makes some changes to the checkout's files, which lead to the tree to. Each file is renamed into place, so a
// kill leaves it either old or new. Later snapshots count the new files as tracked, so to must have been saved.
func (b *Baseline) Write(ctx context.Context, to worktree.TreeID, changes []worktree.Change) error {
	var written, deleted []string
	for _, c := range changes {
		if c.Status == 'D' {
			deleted = append(deleted, c.Path)
		} else {
			written = append(written, c.Path)
		}
	}
	ix, err := b.openIndex(ctx)
	if err != nil {
		return err
	}
	defer ix.close()
	staging := filepath.Join(ix.dir, "files")
	if err := ix.git.WithIndex(filepath.Join(ix.dir, "export")).Export(ctx, string(to), written, staging); err != nil {
		return err
	}
	// A file that is renamed stays until its new name is there, unless it is in the way.
	for _, path := range worktree.Overlap(deleted, written) {
		if err := b.delete(path); err != nil {
			return err
		}
	}
	for _, path := range written {
		if err := b.moveIn(filepath.Join(staging, filepath.FromSlash(path)), path); err != nil {
			return err
		}
	}
	for _, path := range worktree.ApartFrom(deleted, written) {
		if err := b.delete(path); err != nil {
			return err
		}
	}
	ix.manifest = nil // it has no stamps of the new files
	if _, err := ix.stage(ctx, slices.Concat(deleted, written)); err != nil {
		return err
	}
	return b.saveIndex(ix)
}

// moveIn follows no link on the way to path, since one could lead out of the checkout.
func (b *Baseline) moveIn(source, path string) error {
	worktree.Unprotect(b.repo.Root)
	for parent := range pathset.Ancestors(path) {
		if info, err := os.Lstat(b.repo.Abs(parent)); err != nil || !info.IsDir() {
			if err := os.Mkdir(b.repo.Abs(parent), 0o777); err != nil {
				return err
			}
		}
		worktree.Unprotect(b.repo.Abs(parent))
	}
	if info, err := os.Lstat(b.repo.Abs(path)); err == nil && info.IsDir() {
		_ = os.Remove(b.repo.Abs(path)) // if it is not empty, the rename fails
	}
	return os.Rename(source, b.repo.Abs(path))
}

// delete removes a file, and the folders that this leaves empty.
func (b *Baseline) delete(path string) error {
	if info, err := b.repo.Lstat(path); err == nil && !info.IsDir() {
		worktree.Unprotect(filepath.Dir(b.repo.Abs(path)))
		if err := os.Remove(b.repo.Abs(path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, parent := range slices.Backward(slices.Collect(pathset.Ancestors(path))) {
		if info, err := b.repo.Lstat(parent); err != nil || !info.IsDir() || os.Remove(b.repo.Abs(parent)) != nil {
			break
		}
	}
	return nil
}
