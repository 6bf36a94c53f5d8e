package backend

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/audit"
	"github.com/coppice/coppice/runner/internal/config"
)

// Bounds are where a task may write.
type Bounds struct {
	// Root is the top of the task's checkout, or its folder outside git.
	Root string
	// Scope is relative to Subdir, and Protect to Root.
	Subdir         string
	Scope, Protect []string
}

// Dirs returns the task's folders besides Dir.
func (r Request) Dirs() []string {
	if r.Bounds.Root == r.Dir {
		return r.AddDirs
	}
	return append([]string{r.Bounds.Root}, r.AddDirs...)
}

// locate follows links as a write would, even one that leads to no file yet.
func (r Request) locate(path string) string {
	dir := r.Dir
	for range 40 {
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

func (r Request) inOwnFolders(path string) bool {
	return slices.ContainsFunc(append([]string{r.Dir}, r.Dirs()...), func(dir string) bool {
		_, inside := config.Within(dir, r.locate(path))
		return inside
	})
}

// MayRead reports whether a path is in one of the task's folders.
func (r Request) MayRead(path string) bool { return r.AutoApprove || r.inOwnFolders(path) }

// MayWrite reports whether the agent may change a file, or all that is in a folder.
// auto_approve does not widen a scope.
func (r Request) MayWrite(path string) bool {
	if r.ReadOnly || !r.inOwnFolders(path) {
		return !r.ReadOnly && r.AutoApprove && len(r.Bounds.Scope) == 0
	}
	may := r.InScope(path)
	_ = filepath.WalkDir(r.locate(path), func(file string, entry fs.DirEntry, err error) error {
		may = may && (err != nil || entry.IsDir() || r.InScope(file))
		if !may {
			return fs.SkipAll
		}
		return nil
	})
	return may
}

// InScope reports whether a path is one that the scope does not forbid.
func (r Request) InScope(path string) bool {
	relative, inside := config.Within(r.Bounds.Root, r.locate(path))
	if !inside {
		return true
	}
	relative = filepath.ToSlash(relative)
	scope, err := audit.ParseScope(r.Bounds.Subdir, r.Bounds.Scope)
	if err == nil {
		scope, err = scope.Without(r.Bounds.Protect)
	}
	inGit := slices.Contains(strings.Split(strings.ToLower(relative), "/"), ".git")
	return err == nil && !inGit && scope.Allows(relative)
}
