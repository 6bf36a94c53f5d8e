// Package stamps tells which files below a folder may have changed, by their change times, inodes and sizes. No
// program can set a change time back, and a folder whose change time stands has the same entries. It imports nothing
// else of Coppice.
package stamps

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Folder is how a folder was when it was last compared. The zero Folder has never been.
type Folder struct {
	Name  string
	Stamp uint64
	// Files has the names of all that is watched and is no folder, each ended by a slash: one string is read from
	// disk many times quicker than a list. Stamps has the stamp of each.
	Files   string
	Stamps  []uint64
	Folders []*Folder
	// Skipped has the entries that are not watched. A folder ends in a slash.
	Skipped []string
}

func (f *Folder) files(yield func(i int, name string) bool) {
	for i, rest := 0, f.Files; rest != ""; i++ {
		var name string
		if name, rest, _ = strings.Cut(rest, "/"); !yield(i, name) {
			return
		}
	}
}

// A Watcher says whether a new entry is to be watched. A folder's path ends in a slash. Calls do not overlap.
type Watcher func(path string) bool

// A Difference is what Compare found.
type Difference struct {
	// Paths has the watched files that are new or may have changed, and all entries that are gone. A folder ends in
	// a slash.
	Paths []string
	// Any is set if the Folder has changed at all.
	Any bool
	// Newest is the latest change time among what has changed.
	Newest Time
}

// A Time is a file's change time, in nanoseconds since 1970.
type Time int64

// Before reports whether a file with this change time was surely last changed before a reading of Now. A file
// system may keep only whole seconds, or only even ones.
func (t Time) Before(now Time) bool {
	if t%Time(time.Second) == 0 {
		t += Time(2 * time.Second)
	}
	return t < now
}

// longestTick is more than the time for which any system's clock for files stands still.
const longestTick = Time(20 * time.Millisecond)

// Settle waits a few milliseconds at most, until any further write would get a later time. It reports whether
// that is so.
func (t Time) Settle() bool {
	for !t.Before(Now()) {
		if !t.Before(Now() + longestTick) {
			return false
		}
		time.Sleep(250 * time.Microsecond)
	}
	return true
}

// NextTick waits a few milliseconds at most, and returns a time that all earlier writes are before and no later one is.
func NextTick() Time {
	Time(time.Now().UnixNano() | 1).Settle()
	return Now()
}

// unsettled is the stamp of what could change again and keep its stamp. It equals no real one.
const unsettled = 0

// An info is what the file system says of an entry.
type info struct {
	changed             Time
	device, inode, size uint64
}

func (i info) stamp() uint64 {
	const mix = 0x9e3779b97f4a7c15
	return ((uint64(i.changed)*mix+i.inode)*mix+i.size)<<1 | 1
}

var errUnreliable = errors.New("the file system's change times cannot be relied on")

type walk struct {
	root    *dir
	device  uint64
	watch   Watcher
	workers errgroup.Group

	mu sync.Mutex
	Difference
}

// Compare brings f up to date with the folder at root, using every core. Whatever is read of a file after it
// returns is no older than its stamp. After an error, f is of no more use.
func (f *Folder) Compare(root string, watch Watcher) (Difference, error) {
	top, err := openRoot(root)
	if err != nil {
		return Difference{}, err
	}
	defer top.close()
	about, err := top.stat(".")
	if err != nil {
		return Difference{}, err
	}
	w := &walk{root: top, device: about.device, watch: watch}
	w.workers.SetLimit(runtime.GOMAXPROCS(0))
	w.workers.Go(func() error { return w.visit(f, "") })
	err = w.workers.Wait()
	min(w.Newest, Now()+longestTick-1).Settle()
	return w.Difference, err
}

// visit takes a path that is empty or ends in a slash.
func (w *walk) visit(f *Folder, path string) error {
	if err := w.compareEntries(f, path); err != nil {
		return err
	}
	for _, inner := range f.Folders {
		visit := func() error { return w.visit(inner, path+inner.Name+"/") }
		if !w.workers.TryGo(visit) {
			if err := visit(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walk) compareEntries(f *Folder, path string) error {
	d, err := w.root.open(path)
	if err != nil {
		return err
	}
	defer d.close()
	about, err := d.stat(".")
	if err != nil {
		return err
	}
	if about.device != w.device {
		return errUnreliable
	}
	if about.stamp() != f.Stamp {
		if f.Stamp = about.stamp(); !about.changed.Settle() {
			f.Stamp = unsettled
		}
		entries, err := os.ReadDir(w.root.path + "/" + path)
		if err != nil {
			return err
		}
		w.relist(f, path, about.changed, entries)
	}
	for i, name := range f.files {
		about, err := d.stat(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if about.stamp() != f.Stamps[i] {
			// Compare waits for the rest, once.
			if f.Stamps[i] = about.stamp(); !about.changed.Before(Now() + longestTick) {
				f.Stamps[i] = unsettled
			}
			w.mu.Lock()
			w.Paths, w.Any, w.Newest = append(w.Paths, path+name), true, max(w.Newest, about.changed)
			w.mu.Unlock()
		}
	}
	return nil
}

// relist gives f the entries that its folder has now.
func (w *walk) relist(f *Folder, path string, changed Time, entries []fs.DirEntry) {
	added := make(map[string]bool, len(entries))
	for _, entry := range entries {
		if entry.IsDir() {
			added[entry.Name()+"/"] = true
		} else {
			added[entry.Name()] = true
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Any, w.Newest = true, max(w.Newest, changed)
	stays := func(name string) bool {
		if !added[name] {
			w.Paths = append(w.Paths, path+name)
			return false
		}
		delete(added, name)
		return true
	}
	var files strings.Builder
	was := *f
	f.Files, f.Stamps, f.Folders = "", nil, nil
	addFile := func(name string, stamp uint64) {
		files.WriteString(name + "/")
		f.Files, f.Stamps = files.String(), append(f.Stamps, stamp)
	}
	f.Skipped = slices.DeleteFunc(f.Skipped, func(name string) bool { return !stays(name) })
	for i, name := range was.files {
		if stays(name) {
			addFile(name, was.Stamps[i])
		}
	}
	for _, inner := range was.Folders {
		if stays(inner.Name + "/") {
			f.Folders = append(f.Folders, inner)
		} else {
			w.Paths = inner.appendAll(w.Paths, path+inner.Name+"/")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(added)) {
		switch folder, isFolder := strings.CutSuffix(name, "/"); {
		case !w.watch(path + name):
			f.Skipped = append(f.Skipped, name)
		case isFolder:
			f.Folders = append(f.Folders, &Folder{Name: folder})
		default:
			addFile(name, unsettled)
		}
	}
}

func (f *Folder) appendAll(paths []string, path string) []string {
	for _, name := range f.files {
		paths = append(paths, path+name)
	}
	for _, name := range f.Skipped {
		paths = append(paths, path+name)
	}
	for _, inner := range f.Folders {
		paths = inner.appendAll(append(paths, path+inner.Name+"/"), path+inner.Name+"/")
	}
	return paths
}
