package pool

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
)

// shelved starts the name of a pool's folder that holds one worktree's caches.
const shelved = "cache-"

// Cacheable returns those of the folders that git ignores whole: nothing in them is
// tracked, and no link leads to them. They need not exist.
func Cacheable(ctx context.Context, r worktree.Repo, folders []string) (fit []string) {
	for _, folder := range folders {
		if info, err := r.Lstat(folder); err == nil && !info.IsDir() {
			continue
		}
		tracked, err := r.Git().Line(ctx, "ls-files", "--", folder)
		// check-ignore takes no pathspec magic, and fails beyond a link.
		if err == nil && tracked == "" && r.Git().Env("GIT_LITERAL_PATHSPECS=0").Run(ctx, "check-ignore", "--quiet", "--no-index", "./"+folder+"/") == nil {
			fit = append(fit, folder)
		}
	}
	return fit
}

// shelve keeps the cache folders below root for another worktree, if there is room.
func (p Pool) shelve(root string, folders []string) {
	if len(folders) == 0 || len(p.spares(shelved)) >= p.Size {
		return
	}
	shelf, err := disk.Scratch(p.Repo.StateDir)
	if err != nil {
		return
	}
	defer trash(p.Repo.StateDir, shelf)
	for _, folder := range folders {
		err = errors.Join(err, disk.Move(filepath.Join(root, folder), filepath.Join(shelf, folder)))
	}
	if entries, _ := os.ReadDir(shelf); err == nil && len(entries) > 0 {
		_ = disk.Move(shelf, p.newName(shelved))
	}
}

// ReuseCaches moves an earlier worktree's cache folders into one that lacks them, and
// reports whether it moved any.
func (p Pool) ReuseCaches(ctx context.Context, checkout worktree.Repo, folders []string) (moved bool) {
	folders = slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return disk.Exists(checkout.Abs(folder)) })
	if p.Size == 0 || len(folders) == 0 {
		return false
	}
	scratch, err := disk.Scratch(p.Repo.StateDir)
	if err != nil {
		return false
	}
	defer trash(p.Repo.StateDir, scratch)
	shelf := worktree.Repo{Root: filepath.Join(scratch, "shelf")}
	if !slices.ContainsFunc(p.spares(shelved), func(dir string) bool { return os.Rename(dir, shelf.Root) == nil }) {
		return false
	}
	for _, folder := range Cacheable(ctx, checkout, folders) {
		if info, err := shelf.Lstat(folder); err == nil && info.IsDir() && disk.Move(shelf.Abs(folder), checkout.Abs(folder)) == nil {
			moved = true
		}
	}
	return moved
}

// sizeFile is in a shelf once it has been measured.
const sizeFile = ".git-size"

func (p Pool) hasUnmeasuredCache() bool {
	return slices.ContainsFunc(p.spares(shelved), func(shelf string) bool { return !disk.Exists(filepath.Join(shelf, sizeFile)) })
}

func sizeOfShelf(shelf string) int64 {
	noted, _ := os.ReadFile(filepath.Join(shelf, sizeFile))
	size, err := strconv.ParseInt(string(noted), 10, 64)
	if err != nil {
		size = disk.SizeOf(shelf, -1)
		_ = os.WriteFile(filepath.Join(shelf, sizeFile), strconv.AppendInt(nil, size, 10), 0o600)
	}
	return size
}

// cullCaches drops the caches that do not fit in room bytes.
func (p Pool) cullCaches(room int64) {
	for _, shelf := range p.spares(shelved) {
		if size := sizeOfShelf(shelf); size <= room {
			room -= size
		} else if doomed := filepath.Join(trashDir(p.Repo.StateDir), rand.Text()); disk.Move(shelf, doomed) == nil {
			_ = disk.RemoveAll(doomed)
		}
	}
}
