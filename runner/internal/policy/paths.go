package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/audit"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
)

// Dirs returns the task's folders besides Dir.
func (p Policy) Dirs() []string {
	if p.Root == p.Dir {
		return p.AddDirs
	}
	return append([]string{p.Root}, p.AddDirs...)
}

// locate returns the absolute path that a write would reach. It follows even a link to a missing file.
func (p Policy) locate(path string) string {
	dir := p.Dir
	const mostLinks = 40
	for range mostLinks {
		if !filepath.IsAbs(path) {
			path = dir + string(filepath.Separator) + path
		}
		path = config.Resolve(path)
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		dir, path = filepath.Dir(path), target
	}
	return path
}

func (p Policy) inOwnFolders(path string) bool {
	located := p.locate(path)
	return slices.ContainsFunc(append([]string{p.Dir}, p.Dirs()...), func(dir string) bool {
		_, inside := config.Within(dir, located)
		return inside
	})
}

// MayRead reports whether a path is in one of the task's folders, or was granted.
func (p Policy) MayRead(path string) bool {
	return p.AutoApprove || p.inOwnFolders(path) || p.granted(p.PathGrant(task.RequestRead, path))
}

// MayWrite reports whether the agent may change a file, or all that is in a folder.
// AutoApprove does not widen a scope.
func (p Policy) MayWrite(path string) bool {
	if !p.ReadOnly && len(p.Grants) > 0 && p.granted(p.PathGrant(task.RequestEdit, path)) {
		return true
	}
	if p.ReadOnly || !p.inOwnFolders(path) {
		return !p.ReadOnly && p.AutoApprove && len(p.Scope) == 0
	}
	may := p.InScope(path)
	_ = filepath.WalkDir(p.locate(path), func(file string, entry fs.DirEntry, err error) error {
		may = may && (err != nil || entry.IsDir() || p.InScope(file))
		if !may {
			return fs.SkipAll
		}
		return nil
	})
	return may
}

// InScope reports whether the scope and the protected paths allow a change to a path.
func (p Policy) InScope(path string) bool {
	relative, inside := config.Within(p.Root, p.locate(path))
	if !inside {
		return true
	}
	relative = filepath.ToSlash(relative)
	scope, err := audit.ParseScope(p.Subdir, p.Scope)
	if err != nil {
		return false
	}
	scope, err = scope.Without(p.Protect)
	inGit := slices.Contains(strings.Split(strings.ToLower(relative), "/"), ".git")
	return err == nil && !inGit && scope.Allows(relative)
}
