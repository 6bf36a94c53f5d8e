package pool

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/mkdir"
	"github.com/coppice/coppice/worktree/snapshot"
)

// Add checks out an exported commit in a new worktree at path, on a detached HEAD. It is safe to call from several
// processes at once. It returns a snapshot of the files, which the caller closes. If it fails, nothing is left behind.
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
	if err := checkingOut(added).Run(ctx, "reset", "--quiet", "--hard"); err != nil {
		return added, nil, errors.Join(err, p.abandon(ctx, added))
	}
	files, err := snapshot.ReadFresh(ctx, added, at)
	if err != nil {
		return added, nil, errors.Join(err, p.abandon(ctx, added))
	}
	if p.Size > 0 && (p.capacity() > 0 || snapshot.TrackedFiles(added) >= minTrackedFiles) {
		// Let the new checkout become a spare when it is removed.
		if settings, err := p.settingsDigest(ctx); err == nil && (p.capacity() > 0 || p.open(0) == nil) {
			if mkdir.All(lentDir, 0o700) == nil && disk.CopyFile(added.IndexFile(), indexOf(lentDir)) == nil {
				_ = lend(lentDir, note{Tree: at.Tree, Settings: settings})
			}
		}
	}
	return added, files, nil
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
	if err := Move(filepath.Join(spare, "files"), added.Root); err != nil {
		return nil, err
	}
	if err := moveFiles(ctx, added, indexOf(spare), was.Tree, at.Tree); err != nil {
		return nil, err
	}
	if err := disk.CopyFile(indexOf(spare), added.IndexFile()); err != nil {
		return nil, err
	}
	files, err := snapshot.ReadSpare(ctx, added, indexOf(spare), at)
	if err != nil {
		return nil, err
	}
	pristine := files.Tree == at.Tree && len(files.Ignored)+len(files.Oversized)+len(files.Repos) == 0
	if !pristine || lend(spare, note{Tree: at.Tree, Settings: was.Settings}) != nil {
		files.Close()
		return nil, errStale
	}
	return files, nil
}

// moveFiles turns a checkout and an index of it from one tree into another. git looks only at the files that differ.
func moveFiles(ctx context.Context, r worktree.Repo, index string, from, to worktree.TreeID) error {
	changes, err := r.Changes(ctx, from, to)
	if err != nil || len(changes) == 0 {
		return err
	}
	g := checkingOut(r).WithIndex(index)
	// For a few edits this takes half as long, since git need not walk the trees side by side.
	const few = 20
	if len(changes) <= few && !slices.ContainsFunc(changes, func(c worktree.Change) bool { return c.Status != 'M' }) {
		return g.Run(ctx, append([]string{"restore", "--source", string(to), "--staged", "--worktree", "--"},
			worktree.PathsOf(changes)...)...)
	}
	return g.Run(ctx, "read-tree", "-m", "-u", string(from), string(to))
}

func checkingOut(r worktree.Repo) git.Git {
	return r.Direct().Config("core.splitIndex=false", "checkout.workers=0")
}

// lend notes, beside a worktree's index and out of the agent's reach, what is needed to clean it later.
func lend(dir string, n note) error {
	if err := writeNote(dir, n); err != nil {
		return err
	}
	n.Since = disk.StampOf(noteFile(dir)).Changed
	return writeNote(dir, n)
}
