package snapshot

import (
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/coppice/coppice/worktree/internal/pathset"
)

// rebuildable recognises the ignored folders that a tool can make again, and so are nobody's work.
type rebuildable struct {
	root   string
	caches pathset.Set
	// holdsTracked reports whether a folder has, or may have, a file that git tracks.
	holdsTracked func(folder string) bool
}

func (b *Baseline) rebuildable(ctx context.Context, caches []string) *rebuildable {
	trackedFolders := sync.OnceValues(func() (pathset.Set, error) {
		files, err := b.repo.Git().WithIndex(b.indexFile()).Fields(ctx, "ls-files", "-z")
		folders := pathset.Set{}
		for _, file := range files {
			for parent := range pathset.Ancestors(file) {
				folders[parent] = true
			}
		}
		return folders, err
	})
	nested := pathset.New(fromRaw(b.state.Nested))
	return &rebuildable{root: b.repo.Root, caches: pathset.New(caches), holdsTracked: func(folder string) bool {
		folders, err := trackedFolders()
		return err != nil || folders[folder] || nested.Covers(folder) || b.tracksSinceIndex(ctx, folder)
	}}
}

// is reports whether a folder, which must be ignored as a whole, can be built again.
func (r *rebuildable) is(folder string) bool {
	dir := filepath.Join(r.root, filepath.FromSlash(folder))
	return r.caches[folder] || path.Base(folder) == "node_modules" ||
		isRegular(filepath.Join(dir, "pyvenv.cfg")) || isCacheTag(filepath.Join(dir, "CACHEDIR.TAG"))
}

// surrounds reports whether an ignored path lies in such a folder. git lists the entries of a folder that ignores
// itself, as many virtual environments do, and not the folder.
func (r *rebuildable) surrounds(ignored string) bool {
	for folder := range pathset.Ancestors(ignored) {
		if r.is(folder) && !r.holdsTracked(folder) {
			return true
		}
	}
	return false
}

func isRegular(file string) bool {
	info, err := os.Lstat(file)
	return err == nil && info.Mode().IsRegular()
}

// isCacheTag follows the Cache Directory Tagging Specification.
func isCacheTag(file string) bool {
	const signature = "Signature: 8a477f597d28d172789f06886806bc55"
	if !isRegular(file) {
		return false
	}
	tag, err := os.Open(file)
	if err != nil {
		return false
	}
	defer tag.Close()
	start, _ := io.ReadAll(io.LimitReader(tag, int64(len(signature))))
	return string(start) == signature
}
