package pool

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
)

// Cacheable returns those of the folders that git ignores as a whole: nothing in them is tracked, and no link
// leads to them. They need not exist.
func Cacheable(ctx context.Context, r worktree.Repo, folders []string) (fit []string) {
	for _, folder := range folders {
		if info, err := r.Lstat(folder); err == nil && !info.IsDir() {
			continue
		}
		tracked, err := r.Git().Line(ctx, "ls-files", "--", folder)
		// check-ignore refuses literal pathspecs. It fails for a path behind a link.
		if err == nil && tracked == "" &&
			r.Git().Env("GIT_LITERAL_PATHSPECS=0").Run(ctx,
				"check-ignore", "--quiet", "--no-index", "./"+folder+"/") == nil {
			fit = append(fit, folder)
		}
	}
	return fit
}

// saveCaches keeps the cache folders below root for another worktree, if there is room.
func (p Pool) saveCaches(root string, folders []string) {
	if len(folders) == 0 || len(p.folders(cached)) >= p.Size {
		return
	}
	cache, err := disk.Scratch(p.Repo.StateDir)
	if err != nil {
		return
	}
	defer p.trash(cache)
	for _, folder := range folders {
		if Move(filepath.Join(root, folder), filepath.Join(cache, folder)) != nil {
			return
		}
	}
	if entries, _ := os.ReadDir(cache); len(entries) > 0 {
		_ = Move(cache, p.newName(cached))
	}
}

// ReuseCaches moves an earlier worktree's cache folders into one that lacks them, and returns those.
func (p Pool) ReuseCaches(ctx context.Context, checkout worktree.Repo, folders []string) (moved []string) {
	folders = slices.DeleteFunc(slices.Clone(folders), func(folder string) bool {
		return disk.Exists(checkout.Abs(folder))
	})
	if p.Size == 0 || len(folders) == 0 {
		return nil
	}
	scratch, err := disk.Scratch(p.Repo.StateDir)
	if err != nil {
		return nil
	}
	defer p.trash(scratch)
	cache := worktree.Repo{Root: filepath.Join(scratch, "caches")}
	if !p.take(cached, cache.Root) {
		return nil
	}
	for _, folder := range Cacheable(ctx, checkout, folders) {
		if info, err := cache.Lstat(folder); err == nil && info.IsDir() &&
			Move(cache.Abs(folder), checkout.Abs(folder)) == nil {
			moved = append(moved, folder)
		}
	}
	return moved
}

// sizeFile records the size of a saved cache, once it has been measured.
const sizeFile = ".git-size"

func (p Pool) hasUnmeasuredCache() bool {
	return slices.ContainsFunc(p.folders(cached), func(cache string) bool {
		return !disk.Exists(filepath.Join(cache, sizeFile))
	})
}

func sizeOfCache(cache string) int64 {
	noted, _ := os.ReadFile(filepath.Join(cache, sizeFile))
	size, err := strconv.ParseInt(string(noted), 10, 64)
	if err != nil {
		size = worktree.SizeOf(cache, -1)
		_ = os.WriteFile(filepath.Join(cache, sizeFile), strconv.AppendInt(nil, size, 10), 0o600)
	}
	return size
}

// dropCaches drops the caches that do not fit in room bytes.
func (p Pool) dropCaches(room int64) {
	for _, cache := range p.folders(cached) {
		if size := sizeOfCache(cache); size <= room {
			room -= size
		} else {
			p.drop(cache)
		}
	}
}
