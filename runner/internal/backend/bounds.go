package backend

import (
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

// locate follows links, as the write would.
func (r Request) locate(path string) string {
	if !filepath.IsAbs(path) {
		path = r.Dir + string(filepath.Separator) + path
	}
	return config.Resolve(path)
}

// MayRead reports whether a path is in one of the task's folders.
func (r Request) MayRead(path string) bool {
	return r.AutoApprove || slices.ContainsFunc(append([]string{r.Bounds.Root}, r.AddDirs...), func(dir string) bool {
		_, inside := config.Within(dir, r.locate(path))
		return inside
	})
}

// MayWrite reports whether the agent may change a file. auto_approve does not widen
// the scope.
func (r Request) MayWrite(path string) bool {
	return !r.ReadOnly && r.MayRead(path) && r.InScope(path)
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
