package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// RepoPaths reads a paths argument as paths from the repository's root. It returns nil for all files.
func (w Workspace) RepoPaths(given []string) (paths []string, err error) {
	if given != nil && len(given) == 0 {
		return nil, task.Invalid("paths", "the list is empty; leave it out for all")
	}
	for _, name := range given {
		var unquoted task.Path
		_ = unquoted.UnmarshalText([]byte(name))
		file := string(unquoted)
		for _, root := range []string{w.Checkout().Root, w.repo.Root} {
			if relative, inside := config.Within(root, file); inside && filepath.IsAbs(file) {
				file = filepath.ToSlash(relative)
			}
		}
		if file = path.Clean(file); !filepath.IsLocal(file) {
			return nil, task.Invalid("paths", "%q is outside the repository", name)
		}
		paths = append(paths, file)
	}
	if slices.Contains(paths, ".") {
		return nil, nil
	}
	return paths, nil
}

// Under reports whether a path is folder itself, or inside it. Either may end in a slash.
func Under(path, folder string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}

// MayExist reports whether a path may exist. In doubt it returns true, since false lets the caller delete things.
func MayExist(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func rawPaths(paths []task.Path) (raw []string) {
	for _, path := range paths {
		raw = append(raw, string(path))
	}
	return raw
}

func sortedUnion(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// without returns those of paths that sorted lacks.
func without(paths, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return worktree.Among(sorted, path) })
}

// DescribeChanges words changes for a reply.
func DescribeChanges(changes []worktree.Change) []task.Change {
	words := map[byte]string{'A': "added", 'D': "deleted", 'M': "modified", 'R': "renamed", 'T': "type_changed"}
	described := make([]task.Change, len(changes))
	for i, c := range changes {
		described[i] = task.Change{
			Path: task.Path(c.Path), OldPath: task.Path(c.OldPath), Status: words[c.Status],
			Added: c.Added, Deleted: c.Deleted, Binary: c.Binary, PatchSize: c.PatchSize, Version: c.OldID + c.NewID,
		}
		if c.OldMode != c.NewMode && c.Status != 'A' && c.Status != 'D' {
			described[i].OldMode, described[i].NewMode = c.OldMode, c.NewMode
		}
	}
	return described
}
