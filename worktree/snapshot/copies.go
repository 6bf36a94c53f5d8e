package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
	"github.com/coppice/coppice/worktree/mkdir"
)

// These limits keep a checkout that is full of build output from slowing each turn.
const (
	// maxListed is how many files are watched for changes, and maxCopies how many of those are saved.
	maxListed, maxCopies = 100_000, 10_000
	// maxCopiedBytes is how much is copied. A large file past that is linked, which saves it from a deletion or a
	// replacement, but not from a write into it.
	maxCopiedBytes = 256 << 20
)

// Copies saves files of the user's that no tree holds. A file has the same path below Dir as below Root.
type Copies struct{ Root, Dir string }

// A listedFile is a file as Save found it.
type listedFile struct {
	Path     rawPath    `json:"path"`
	Stamp    disk.Stamp `json:"stamp"`
	Modified int64      `json:"modified"`
}

func (c Copies) listFile() string   { return c.Dir + ".json" }
func (c Copies) partialDir() string { return c.Dir + ".partial" }

// original returns the file that a write to path would change, which for a link is its target.
func (c Copies) original(path string) string {
	file := filepath.Join(c.Root, filepath.FromSlash(path))
	if info, err := os.Lstat(file); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		file, _ = filepath.EvalSymlinks(file)
	}
	return file
}

// describe has a zero stamp for anything but a regular file.
func (c Copies) describe(path string) listedFile {
	file, found := c.original(path), listedFile{Path: rawPath{path}}
	if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() {
		found.Stamp, found.Modified = disk.StampOf(file), info.ModTime().UnixNano()
	}
	return found
}

// Save copies the files at and below some paths, except in the folders that can be built again and those in skip. A
// link changes a file's stamp, so Save must come before the baseline.
func (c Copies) Save(ctx context.Context, paths, skip []string) error {
	files := c.list(paths, skip)
	if len(files) == 0 {
		return nil
	}
	defer os.RemoveAll(c.partialDir())
	room := int64(maxCopiedBytes)
	for _, file := range mostValuable(files) {
		source, target := c.original(file.Path.path), filepath.Join(c.partialDir(), file.Path.path)
		if err := cmp.Or(context.Cause(ctx), mkdir.All(filepath.Dir(target), 0o700)); err != nil {
			return err
		}
		if room -= file.Stamp.Size; room >= 0 && disk.CopyEntry(source, target) == nil {
			continue
		}
		// KeepChanged names a file that changes and has neither a copy nor a link.
		if _ = os.Remove(target); file.Stamp.Size > MaxUntrackedSize {
			_ = os.Link(source, target)
		}
	}
	data, err := json.Marshal(files)
	if err != nil {
		return err
	}
	if err := atomicwriter.WriteFile(c.listFile(), data, 0o600); err != nil {
		return err
	}
	return os.Rename(c.partialDir(), c.Dir)
}

// OutsideTree lists the files and folders whose content neither Tree nor a submodule's commit has.
func (f *Files) OutsideTree(ctx context.Context) ([]string, error) {
	paths := slices.Concat(f.Ignored, f.Oversized, f.Repos)
	for _, folder := range f.index.submodules {
		repo, ok := f.index.repo.OpenNested(ctx, folder)
		if !ok {
			continue
		}
		nested, err := ReadFiles(ctx, repo)
		if err != nil {
			return nil, err
		}
		inner, err := nested.OutsideTree(ctx)
		if nested.Close(); err != nil {
			return nil, err
		}
		paths = append(paths, below(folder, slices.Concat(inner, nested.Uncommitted))...)
	}
	return pathset.Outermost(paths), nil
}

// list finds up to maxListed files at and below some paths, those nearest to the paths first.
func (c Copies) list(paths, skip []string) (files []listedFile) {
	built := &rebuildable{root: c.Root, caches: pathset.New(skip), holdsTracked: func(string) bool { return false }}
	queue := slices.DeleteFunc(slices.Clone(paths), built.surrounds)
	for ; len(queue) > 0 && len(files) < maxListed; queue = queue[1:] {
		name := strings.TrimSuffix(queue[0], "/")
		abs := filepath.Join(c.Root, filepath.FromSlash(name))
		if info, err := os.Lstat(abs); err != nil || !info.IsDir() {
			if file := c.describe(name); file.Stamp != (disk.Stamp{}) {
				files = append(files, file)
			}
		} else if path.Base(name) != "__pycache__" && !built.is(name) {
			entries, _ := os.ReadDir(abs)
			for _, entry := range entries {
				queue = append(queue, name+"/"+entry.Name())
			}
		}
	}
	return files
}

// rareFirst sorts files by how many share their extension: a build leaves many of one type, and can make them again.
func rareFirst(files []listedFile) []listedFile {
	ofType := map[string]int{}
	for _, file := range files {
		ofType[path.Ext(file.Path.path)]++
	}
	return slices.SortedStableFunc(slices.Values(files), func(a, b listedFile) int {
		return ofType[path.Ext(a.Path.path)] - ofType[path.Ext(b.Path.path)]
	})
}

// mostValuable returns the files to save, the smallest first.
func mostValuable(files []listedFile) []listedFile {
	files = rareFirst(files)[:min(len(files), maxCopies)]
	slices.SortStableFunc(files, func(a, b listedFile) int { return cmp.Compare(a.Stamp.Size, b.Stamp.Size) })
	return files
}

// KeepChanged deletes each copy that is not needed. It lists the files whose copies stay, and those that changed and
// have none, with rare types first. Like Save, it changes the stamps of linked files.
func (c Copies) KeepChanged() (kept, lost []string, err error) {
	_ = os.RemoveAll(c.partialDir()) // a kill may have left it
	data, err := os.ReadFile(c.listFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	var files []listedFile
	if err := cmp.Or(err, json.Unmarshal(data, &files)); err != nil {
		return nil, nil, err
	}
	for _, was := range rareFirst(files) {
		name := was.Path.path
		now, saved := c.describe(name), filepath.Join(c.Dir, name)
		switch {
		case now == was, c.isInLiveGitDir(name):
		case !disk.Exists(saved), isSameFile(c.original(name), saved):
			if now.Modified != was.Modified || now.Stamp.Size != was.Stamp.Size {
				lost = append(lost, name)
			}
		case now.Stamp.Size != was.Stamp.Size && path.Ext(name) != ".log", // a log that has only grown needs no copy
			!startsWith(c.original(name), saved):
			kept = append(kept, name)
			continue
		}
		_ = os.Remove(saved)
	}
	removeEmptyFolders(c.Dir)
	return kept, lost, os.Remove(c.listFile())
}

// isInLiveGitDir reports whether a file belongs to a nested repository that still exists, and so keeps its own history.
func (c Copies) isInLiveGitDir(path string) bool {
	repo, _, inside := strings.Cut(path, "/.git/")
	return inside && disk.Exists(filepath.Join(c.Root, repo, ".git"))
}

func isSameFile(a, b string) bool {
	first, errA := os.Lstat(a)
	second, errB := os.Lstat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// startsWith reports whether a regular file begins with all that another holds.
func startsWith(file, other string) bool {
	size := disk.StampOf(other).Size
	digest := func(name string) []byte {
		opened, err := os.Open(name)
		if err != nil {
			return nil
		}
		defer opened.Close()
		hash := sha256.New()
		if _, err := io.CopyN(hash, opened, size); err != nil {
			return nil
		}
		return hash.Sum(nil)
	}
	if !isRegular(file) {
		return false
	}
	start := digest(file)
	return start != nil && bytes.Equal(start, digest(other))
}

func removeEmptyFolders(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			removeEmptyFolders(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.Remove(dir) // only an empty one goes
}
