package worktree

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// shelved starts the name of a pool's folder that holds one worktree's caches.
const shelved = "cache-"

// Cacheable returns those of the folders that git ignores whole: nothing in them is
// tracked, and no link leads to them. They need not exist.
func (r Repo) Cacheable(ctx context.Context, folders []string) (fit []string) {
	for _, folder := range folders {
		if info, err := r.lstat(folder); err == nil && !info.IsDir() {
			continue
		}
		tracked, err := r.git().Line(ctx, "ls-files", "--", folder)
		// check-ignore takes no pathspec magic, and fails beyond a link.
		if err == nil && tracked == "" && r.git().Env("GIT_LITERAL_PATHSPECS=0").Run(ctx, "check-ignore", "--quiet", "--no-index", "./"+folder+"/") == nil {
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
	shelf, err := p.Repo.scratch()
	if err != nil {
		return
	}
	defer p.Repo.trash(shelf)
	for _, folder := range folders {
		err = errors.Join(err, move(filepath.Join(root, folder), filepath.Join(shelf, folder)))
	}
	if entries, _ := os.ReadDir(shelf); err == nil && len(entries) > 0 {
		_ = move(shelf, p.newName(shelved))
	}
}

// Unshelve moves an earlier worktree's cache folders into one that lacks them, and
// reports whether it moved any.
func (p Pool) Unshelve(ctx context.Context, worktree Repo, folders []string) (moved bool) {
	folders = slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return exists(worktree.abs(folder)) })
	if p.Size == 0 || len(folders) == 0 {
		return false
	}
	scratch, err := p.Repo.scratch()
	if err != nil {
		return false
	}
	defer p.Repo.trash(scratch)
	shelf := Repo{Root: filepath.Join(scratch, "shelf")}
	if !slices.ContainsFunc(p.spares(shelved), func(dir string) bool { return os.Rename(dir, shelf.Root) == nil }) {
		return false
	}
	for _, folder := range worktree.Cacheable(ctx, folders) {
		if info, err := shelf.lstat(folder); err == nil && info.IsDir() && move(shelf.abs(folder), worktree.abs(folder)) == nil {
			moved = true
		}
	}
	return moved
}

// sizeFile is in a shelf once it has been measured.
const sizeFile = ".git-size"

func (p Pool) hasUnmeasuredCache() bool {
	return slices.ContainsFunc(p.spares(shelved), func(shelf string) bool { return !exists(filepath.Join(shelf, sizeFile)) })
}

func sizeOfShelf(shelf string) int64 {
	noted, _ := os.ReadFile(filepath.Join(shelf, sizeFile))
	size, err := strconv.ParseInt(string(noted), 10, 64)
	if err != nil {
		size = SizeOf(shelf, -1)
		_ = os.WriteFile(filepath.Join(shelf, sizeFile), strconv.AppendInt(nil, size, 10), 0o600)
	}
	return size
}

// cullCaches drops the caches that do not fit in room bytes.
func (p Pool) cullCaches(room int64) {
	for _, shelf := range p.spares(shelved) {
		if size := sizeOfShelf(shelf); size <= room {
			room -= size
		} else if doomed := filepath.Join(trashDir(p.Repo.StateDir), rand.Text()); move(shelf, doomed) == nil {
			_ = RemoveAll(doomed)
		}
	}
}
