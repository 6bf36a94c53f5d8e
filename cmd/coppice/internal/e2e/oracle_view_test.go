//go:build unix

package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// A fileSet has the mode and the hash of each file, in git's notation.
type fileSet map[string]string

// differences returns the sorted names whose values differ.
func differences[Map ~map[string]V, V comparable](a, b Map) []string {
	names := slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b)))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return a[name] == b[name] })
}

// A lastWrite changes with any write, even of the same bytes.
type lastWrite struct {
	inode uint64
	at    int64
}

// A diskView is the oracle's look at a checkout. It reads every file, and trusts no stamp for content.
type diskView struct {
	files fileSet
	// writes has the folders too, which end in a slash.
	writes map[string]lastWrite
	// index and listed are all that git is asked: what it tracks, and what it tracks or does not ignore.
	index  fileSet
	listed map[string]bool
}

func (h hand) readDisk() diskView {
	v := diskView{files: fileSet{}, writes: map[string]lastWrite{}, index: fileSet{}, listed: map[string]bool{}}
	must(h.t, filepath.WalkDir(h.repo, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, path == h.repo:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git":
			return nil
		}
		var st unix.Stat_t
		must(h.t, unix.Lstat(path, &st))
		name, mode, data := path[len(h.repo)+1:], "100644", ""
		switch {
		case entry.IsDir():
			v.writes[name+"/"] = lastWrite{st.Ino, st.Ctim.Nano()}
			return nil
		case entry.Type() == fs.ModeSymlink:
			mode = "120000"
			data, err = os.Readlink(path)
		case st.Mode&0o100 != 0:
			mode, data = "100755", h.read(path)
		default:
			data = h.read(path)
		}
		v.files[name] = mode + " " + plumbing.ComputeHash(plumbing.BlobObject, []byte(data)).String()
		v.writes[name] = lastWrite{st.Ino, st.Ctim.Nano()}
		return err
	}))
	return v
}

func (h hand) view() diskView {
	v := h.readDisk()
	for _, entry := range h.gitEntries("-c", "core.excludesFile=", "-c", "core.ignoreCase=false",
		"ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard") {
		name, untracked := strings.CutPrefix(entry, "? ")
		if !untracked {
			var about string
			about, name, _ = strings.Cut(entry[2:], "\t")
			v.index[name] = strings.TrimSuffix(about, " 0")
		}
		v.listed[name] = true
	}
	return v
}

// gitEntries runs a command that must succeed, and splits its output.
func (h hand) gitEntries(arguments ...string) []string {
	out := run(h.command("git", arguments...))
	if out.code != 0 {
		h.rt.Fatalf("git %q: %s", arguments, out.stderr)
	}
	return strings.FieldsFunc(out.stdout, func(r rune) bool { return r == 0 })
}

// readTree also finds the trees that only Coppice's state holds.
func (h hand) readTree(id string) fileSet {
	archives, _ := filepath.Glob(h.world.state + "/archive/*/objects")
	h.world = h.with("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strings.Join(archives, ":"))
	files := fileSet{}
	for _, entry := range h.gitEntries("ls-tree", "-rz", id) {
		about, name, _ := strings.Cut(entry, "\t")
		files[name] = strings.Replace(about, " blob", "", 1)
	}
	return files
}

// visible returns the files that are not ignored.
func (v diskView) visible() fileSet {
	files := maps.Clone(v.files)
	maps.DeleteFunc(files, func(name, _ string) bool { return !v.listed[name] })
	return files
}

// inHiddenFolder reports whether a name lies below a folder that existed and had no visible file, as an ignored one.
func (v diskView) inHiddenFolder(name string) bool {
	visible := slices.Collect(maps.Keys(v.visible()))
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if _, existed := v.writes[dir+"/"]; existed {
			return !slices.ContainsFunc(visible, func(file string) bool { return strings.HasPrefix(file, dir+"/") })
		}
	}
	return false
}

// hasWrite reports whether the view had this very file, under any name.
func (v diskView) hasWrite(write lastWrite) bool {
	return slices.Contains(slices.Collect(maps.Values(v.writes)), write)
}
