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
	// maxCopies is how many files are saved, and maxListed about how many they are chosen from.
	maxCopies, maxListed = 10_000, 100_000
	// maxCopiedBytes is how much is copied. The files past that are linked, which saves them from a deletion or a
	// replacement, but not from a write into the file.
	maxCopiedBytes = 256 << 20
)

// Copies saves files of the user's that no tree holds. A file has the same path below Dir as below Root.
type Copies struct{ Root, Dir string }

func (c Copies) stampsFile() string          { return c.Dir + ".json" }
func (c Copies) original(path string) string { return filepath.Join(c.Root, filepath.FromSlash(path)) }
func (c Copies) copy(path string) string     { return filepath.Join(c.Dir, filepath.FromSlash(path)) }

// Save copies the files at and below some paths, except in the folders that can be built again and those in skip. A
// link changes a file's stamp, so Save must come before the baseline.
func (c Copies) Save(ctx context.Context, paths, skip []string) (err error) {
	chosen := mostValuable(c.filesBelow(paths, skip))
	if len(chosen) == 0 {
		return nil
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(c.Dir)
		}
	}()
	stamps, room := map[rawPath]disk.Stamp{}, int64(maxCopiedBytes)
	for _, file := range chosen {
		source, target := c.original(file.path), c.copy(file.path)
		if err := cmp.Or(context.Cause(ctx), mkdir.All(filepath.Dir(target), 0o700)); err != nil {
			return err
		}
		if room -= file.size; room < 0 {
			_ = os.Link(source, target) // the state folder may be on another file system
		}
		stamps[rawPath{file.path}] = disk.StampOf(source)
		if room >= 0 {
			if err := disk.CopyEntry(source, target); err != nil && !disk.IsGone(err) && !isUnreadable(source) {
				return err
			}
		}
	}
	data, err := json.Marshal(stamps)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(c.stampsFile(), data, 0o600)
}

// OutsideTree lists the files and folders whose content neither Tree nor a nested repository's commit has.
func (f *Files) OutsideTree(ctx context.Context) ([]string, error) {
	paths := slices.Concat(f.Ignored, f.Oversized)
	for _, folder := range slices.Concat(f.index.submodules, f.Repos) {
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

type sizedFile struct {
	path string
	size int64
}

// filesBelow lists the regular files at and below some paths, up to maxCopies for each.
func (c Copies) filesBelow(paths, skip []string) (files []sizedFile) {
	built := &rebuildable{root: c.Root, caches: pathset.New(skip), holdsTracked: func(string) bool { return false }}
	for _, start := range paths {
		if built.surrounds(start) {
			continue
		}
		if len(files) >= maxListed {
			break
		}
		start, limit := strings.TrimSuffix(start, "/"), len(files)+maxCopies
		root := c.original(start)
		_ = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
			path := start + filepath.ToSlash(file[len(root):])
			switch {
			case len(files) == limit:
				return fs.SkipAll
			case err != nil:
			case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "__pycache__" || built.is(path)):
				return fs.SkipDir
			case entry.Type().IsRegular():
				if info, err := entry.Info(); err == nil {
					files = append(files, sizedFile{path, info.Size()})
				}
			}
			return nil
		})
	}
	return files
}

// mostValuable returns up to maxCopies files, the smallest first. It prefers those of a rare type, since a build
// leaves many files of one type and can make them again.
func mostValuable(files []sizedFile) []sizedFile {
	ofType := map[string]int{}
	for _, file := range files {
		ofType[path.Ext(file.path)]++
	}
	slices.SortStableFunc(files, func(a, b sizedFile) int { return ofType[path.Ext(a.path)] - ofType[path.Ext(b.path)] })
	files = files[:min(len(files), maxCopies)]
	slices.SortStableFunc(files, func(a, b sizedFile) int { return cmp.Compare(a.size, b.size) })
	return files
}

// KeepChanged deletes each copy whose content the checkout still has. It lists the files whose copies stay, and those
// that changed and have no copy. Like Save, it changes the stamps of linked files.
func (c Copies) KeepChanged() (kept, lost []string, err error) {
	data, err := os.ReadFile(c.stampsFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	var stamps map[rawPath]disk.Stamp
	if err := cmp.Or(err, json.Unmarshal(data, &stamps)); err != nil {
		return nil, nil, err
	}
	for p, was := range stamps {
		file, saved := c.original(p.path), c.copy(p.path)
		switch {
		case disk.StampOf(file) == was:
		case !disk.Exists(saved), isSameFile(file, saved):
			lost = append(lost, p.path)
		case !startsWith(file, saved): // a log that has only grown needs no copy
			kept = append(kept, p.path)
			continue
		}
		_ = os.Remove(saved)
	}
	removeEmptyFolders(c.Dir)
	return pathset.Union(kept), pathset.Union(lost), os.Remove(c.stampsFile())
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
