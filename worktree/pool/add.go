package pool

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/mkdir"
	"github.com/coppice/coppice/worktree/snapshot"
)

// Add checks out an exported commit in a new worktree at path, on a detached HEAD. It is safe to call from several
// processes at once. If it takes a spare, it checks every file and returns that snapshot, which the caller closes. Otherwise the
// snapshot is nil. If it fails, nothing is left behind.
func (p Pool) Add(ctx context.Context, path string, at worktree.Point) (worktree.Repo, *snapshot.Files, error) {
	added, lentDir := p.Repo.Linked(path), p.lentDir(path)
	if disk.Exists(path) {
		return added, nil, fmt.Errorf("%s is already there", path)
	}
	_ = worktree.RemoveAll(lentDir)
	if p.Size > 0 && p.take(ready, lentDir) {
		if files, err := p.useSpare(ctx, added, at); err == nil {
			return added, files, nil
		}
		// The spare is stale or was tampered with, so make a fresh checkout instead.
		if err := p.abandon(ctx, added); err != nil {
			return added, nil, err
		}
	}
	if err := p.Repo.Register(ctx, path, at.Commit); err != nil {
		return added, nil, errors.Join(err, p.abandon(ctx, added))
	}
	if err := checkOutHead(ctx, added); err != nil {
		return added, nil, errors.Join(err, p.abandon(ctx, added))
	}
	if p.Size > 0 && (p.capacity() > 0 || trackedFiles(added) >= minTrackedFiles) {
		// Let the new checkout become a spare when it is removed.
		if settings, err := p.settingsDigest(ctx); err == nil && (p.capacity() > 0 || p.open(0) == nil) {
			_ = p.lend(added, manifest{Tree: at.Tree, Settings: settings})
		}
	}
	return added, nil, nil
}

// useSpare turns the spare that was claimed for a worktree into that worktree.
func (p Pool) useSpare(ctx context.Context, added worktree.Repo, at worktree.Point) (*snapshot.Files, error) {
	spare := p.lentDir(added.Root)
	was, err := p.fits(ctx, spare, at.Tree)
	if err != nil {
		return nil, err
	}
	if err := p.Repo.Register(ctx, added.Root, at.Commit); err != nil {
		return nil, err
	}
	if err := disk.CopyFile(added.Abs(".git"), filepath.Join(spare, "files", ".git")); err != nil {
		return nil, err
	}
	if err := move(filepath.Join(spare, "files"), added.Root); err != nil {
		return nil, err
	}
	if err := disk.CopyFile(filepath.Join(spare, "index"), added.IndexFile()); err != nil {
		return nil, err
	}
	if was.Tree != at.Tree {
		if err := checkOutHead(ctx, added); err != nil {
			return nil, err
		}
	}
	files, err := snapshot.ReadFiles(ctx, added)
	if err != nil {
		return nil, err
	}
	pristine := files.Tree == at.Tree && len(files.Ignored)+len(files.Oversized)+len(files.Repos) == 0
	if !pristine || p.lend(added, manifest{Tree: at.Tree, Settings: was.Settings}) != nil {
		files.Close()
		return nil, errStale
	}
	return files, nil
}

func checkOutHead(ctx context.Context, r worktree.Repo) error {
	return r.Direct().Config("core.splitIndex=false", "checkout.workers=0").Run(ctx, "reset", "--quiet", "--hard")
}

// lend saves a worktree's index and manifest in the pool, out of the agent's reach, for cleaning it later.
func (p Pool) lend(checkout worktree.Repo, m manifest) error {
	dir := p.lentDir(checkout.Root)
	if err := mkdir.All(dir, 0o700); err != nil {
		return err
	}
	index := filepath.Join(dir, "index")
	_ = os.Remove(index)
	if err := disk.CopyFile(checkout.IndexFile(), index); err != nil {
		return err
	}
	m.Since = disk.StampOf(index).Changed
	return writeManifest(dir, m)
}

// trackedFiles reads the count in the index's header.
func trackedFiles(r worktree.Repo) int {
	var header [12]byte
	if f, err := os.Open(r.IndexFile()); err == nil {
		_, _ = io.ReadFull(f, header[:])
		_ = f.Close()
	}
	return int(binary.BigEndian.Uint32(header[8:]))
}
