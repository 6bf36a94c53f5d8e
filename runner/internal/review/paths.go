package review

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// repoPaths reads a paths argument as paths from the repository's root.
func repoPaths(record *store.Record, given []string) (paths []string, err error) {
	if given != nil && len(given) == 0 {
		return nil, errors.New("paths: the list is empty; leave it out for all")
	}
	roots := []string{record.Repo.Root}
	if record.Worktree != nil {
		roots = append([]string{record.Worktree.Path}, roots...)
	}
	for _, name := range given {
		var raw task.Path
		_ = raw.UnmarshalText([]byte(name))
		file := string(raw)
		for _, root := range roots {
			if relative, inside := config.Within(root, file); inside && filepath.IsAbs(file) {
				file = filepath.ToSlash(relative)
			}
		}
		if file = path.Clean(file); !filepath.IsLocal(file) {
			return nil, fmt.Errorf("paths: %q is outside the repository", name)
		}
		paths = append(paths, file)
	}
	if slices.Contains(paths, ".") {
		return nil, nil
	}
	return paths, nil
}

func pathsOf(changes []worktree.Change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths
}

func under(file, path string) bool { return file == path || strings.HasPrefix(file, path+"/") }

// intersect returns those of paths that sorted has.
func intersect(paths, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, found := slices.BinarySearch(sorted, path)
		return !found
	})
}
