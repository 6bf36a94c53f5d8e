package worktree

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A worktree's position is its HEAD with the reflog, its index, and any operation that is half done. All of that is
// in its entry, under these names, but for the commit of the branch that is checked out.
var positionName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`^(([A-Z_]+|index)(\.lock)?|sharedindex\..*|logs|refs|reftable|rebase-merge|rebase-apply|sequencer)$`)
})

// SavePosition replaces what a folder held with a copy of the worktree's position. It starts no git.
func (r Repo) SavePosition(dir string) error {
	if err := RemoveAll(dir); err != nil || !r.HasEntry() {
		return err
	}
	if err := mkdir.All(dir, 0o700); err != nil {
		return err
	}
	_, err := mirrorPosition(r.GitDir, dir)
	return err
}

// RestorePosition puts back a position that was saved while HEAD was at head, and reports whether HEAD had moved.
// It leaves the files alone, and may be repeated.
func (r Repo) RestorePosition(ctx context.Context, dir string, head CommitID) (moved bool, err error) {
	if !r.HasEntry() || !disk.Exists(filepath.Join(dir, "HEAD")) {
		return false, nil
	}
	written, err := mirrorPosition(dir, r.GitDir)
	if err != nil {
		return false, err
	}
	r = r.refsView()
	switch now, err := r.Resolve(ctx, "HEAD"); {
	case err != nil || now == head:
		return slices.Contains(written, "HEAD"), err
	case head == "":
		return true, r.waitingForRefs().Run(ctx, "update-ref", "-d", "HEAD")
	}
	return true, r.waitingForRefs().Run(ctx, "update-ref", "-m", "put back", "HEAD", string(head))
}

// mirrorPosition gives one folder the position that another has, and returns the files that it wrote.
func mirrorPosition(from, to string) (written []string, err error) {
	wanted, err := listPosition(from)
	if err != nil {
		return nil, err
	}
	present, err := listPosition(to)
	if err != nil {
		return nil, err
	}
	for name, info := range present {
		if want := wanted[name]; want == nil || want.Mode().Type() != info.Mode().Type() {
			if err := RemoveAll(filepath.Join(to, name)); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		source, copied := filepath.Join(from, name), filepath.Join(to, name)
		switch info := wanted[name]; {
		case info.IsDir():
			err = mkdir.All(copied, 0o777)
		case info.Mode().IsRegular():
			var wrote bool
			if wrote, err = copyIfOther(source, copied, info); wrote {
				written = append(written, name)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return written, nil
}

func listPosition(dir string) (map[string]fs.FileInfo, error) {
	found := map[string]fs.FileInfo{}
	return found, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case name != entry.Name() || positionName().MatchString(name):
			found[name], err = entry.Info()
		case entry.IsDir():
			err = fs.SkipDir
		}
		return err
	})
}

// copyIfOther keeps the file's time, by which git knows which entries of an index it may trust.
func copyIfOther(from, to string, info fs.FileInfo) (wrote bool, err error) {
	content, err := os.ReadFile(from)
	if err != nil {
		return false, err
	}
	if now, err := os.ReadFile(to); err == nil && bytes.Equal(now, content) {
		return false, nil
	}
	if err := atomicwriter.WriteFile(to, content, info.Mode().Perm()); err != nil {
		return false, err
	}
	return true, os.Chtimes(to, info.ModTime(), info.ModTime())
}
