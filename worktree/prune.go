package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// pruneAfter is how long an object that nobody has kept stays. A look or a merge may still be using a younger one.
const pruneAfter = time.Hour

// Prune frees the objects of the archive that no owner needs. exists says which owners are left.
func (a Archive) Prune(ctx context.Context, exists func(owner string) bool) error {
	unlock, err := a.lock(ctx, (*flock.Flock).TryLockContext)
	if err != nil {
		return err
	}
	defer unlock()
	kept, released, err := a.release(exists)
	if err != nil {
		return err
	}
	loose, packs := a.old("objects/??/*"), a.old("objects/pack/*")
	if len(kept) == 0 {
		return removeIfOld(slices.Concat(loose, packs, a.old("lfs/objects/*/*/*")))
	}
	const filesOfAFewPacks = 30
	if !released && len(loose) == 0 && len(packs) < filesOfAFewPacks {
		return nil
	}
	listed, err := a.alone().StdinLines(kept).Line(ctx, append(listObjects, "--missing=allow-any")...)
	if err != nil {
		return err
	}
	live := strings.Fields(listed)
	// The loose objects that nobody needs go first, since a full disk has no room for a new pack.
	isLive := pathset.New(live)
	unneeded := slices.DeleteFunc(loose, func(file string) bool {
		return isLive[filepath.Base(filepath.Dir(file))+filepath.Base(file)]
	})
	if err := removeIfOld(unneeded); err != nil {
		return err
	}
	newPack, err := a.pack(ctx, a.alone(), live)
	if err != nil {
		return err
	}
	return removeIfOld(slices.DeleteFunc(slices.Concat(a.old("objects/??/*"), a.old("objects/pack/*")),
		func(file string) bool { return strings.Contains(file, newPack) }))
}

// release deletes the refs of owners that have gone. It returns the commits that are still kept, and whether any
// no longer is.
func (a Archive) release(exists func(owner string) bool) (kept []string, released bool, err error) {
	commits, err := os.ReadDir(a.path("refs", "kept"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, false, err
	}
	for _, commit := range commits {
		dir := a.keptDir(CommitID(commit.Name()))
		owners, _ := os.ReadDir(dir)
		for _, owner := range owners {
			if !exists(owner.Name()) {
				_ = os.Remove(filepath.Join(dir, owner.Name()))
			}
		}
		if os.Remove(dir) == nil {
			released = true
			_ = os.Remove(a.wholeFile(CommitID(commit.Name())))
		} else {
			kept = append(kept, commit.Name())
		}
	}
	return kept, released, nil
}

// old lists the archive's files that match a pattern and have gone unused for pruneAfter.
func (a Archive) old(pattern string) (files []string) {
	matches, _ := fs.Glob(os.DirFS(string(a)), pattern)
	for _, name := range matches {
		if isOld(a.path(name)) {
			files = append(files, a.path(name))
		}
	}
	return files
}

// isOld reports whether a file has gone unused for pruneAfter. A pack's index counts as used whenever the pack is.
func isOld(file string) bool {
	if extension := filepath.Ext(file); extension != "" {
		if pack := strings.TrimSuffix(file, extension) + ".pack"; disk.Exists(pack) {
			file = pack
		}
	}
	info, err := os.Stat(file)
	return err == nil && time.Since(info.ModTime()) > pruneAfter
}

// removeIfOld looks at each file's time just before it deletes it: a task that writes an object again only touches
// the file that has it.
func removeIfOld(files []string) error {
	for _, file := range files {
		if isOld(file) {
			if err := os.RemoveAll(file); err != nil {
				return err
			}
		}
	}
	return nil
}

// lock is shared by those who keep commits, and held alone by Prune.
func (a Archive) lock(ctx context.Context, acquire lockMode) (unlock func(), err error) {
	return lockFile(ctx, a.path("lock"), acquire)
}
